"""An exec listener that records each line, and misbehaves while a file of that name exists."""
import os
import sys
import time

os.chdir(sys.argv[1])
parent = os.getppid()
for line in sys.stdin.buffer:
    if not line.endswith(b"\n"):
        break
    if os.path.exists("exit"):
        sys.exit("told to exit")
    while os.path.exists("hang") and os.getppid() == parent:
        time.sleep(0.02)
    with open("batches", "ab") as batches:
        batches.write(line)
    print("ok", flush=True)
