package cluster_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

const diskBytes = 512 << 20

// disk is a node's own ext4 file system, in a file.
type disk struct {
	t          *testing.T
	image, dir string
}

func newDisk(t *testing.T, dir string) *disk {
	if os.Geteuid() != 0 {
		t.Skip("only root can mount the disks that this test breaks")
	}
	d := &disk{t: t, image: dir + ".image", dir: dir}
	d.must(errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(d.image, nil, 0o600), os.Truncate(d.image, diskBytes)))
	d.format()
	t.Cleanup(func() { d.run("umount", "--lazy", dir) })
	return d
}

func (d *disk) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d *disk) run(program string, args ...string) {
	d.t.Helper()
	if output, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		d.t.Fatalf("%s: %v: %s", program, err, output)
	}
}

func (d *disk) format() {
	d.run("mkfs.ext4", "-q", "-F", "-m", "0", "-b", "4096", d.image)
	d.mount()
	d.must(errors.Join(os.Remove(filepath.Join(d.dir, "lost+found")), os.Chmod(d.dir, 0o700)))
	d.control(unix.Syncfs)
}

// mount leaves it to syncs to commit the journal, as they alone are promised to.
func (d *disk) mount() { d.run("mount", "-o", "loop,commit=600,noauto_da_alloc", d.image, d.dir) }

func (d *disk) remount() {
	d.run("umount", d.dir)
	d.mount()
}

func (d *disk) erase() {
	d.run("umount", d.dir)
	d.format()
}

func (d *disk) control(do func(fd int) error) {
	root, err := os.Open(d.dir)
	d.must(err)
	defer root.Close()
	d.must(do(int(root.Fd())))
}

// halt is a power cut: the file system stops, and writes out neither its data nor its journal.
func (d *disk) halt() {
	const shutdown, noLogFlush = 0x8004587d, 2 // EXT4_IOC_SHUTDOWN and EXT4_GOING_FLAGS_NOLOGFLUSH
	d.control(func(fd int) error { return unix.IoctlSetPointerInt(fd, shutdown, noLogFlush) })
}

func (d *disk) fill() (free func()) {
	filler, err := os.Create(filepath.Join(d.dir, "filler"))
	d.must(err)
	defer filler.Close()
	if err := unix.Fallocate(int(filler.Fd()), 0, 0, diskBytes); !errors.Is(err, syscall.ENOSPC) {
		d.t.Fatalf("the disk did not fill: %v", err)
	}
	return func() { d.must(os.Remove(filler.Name())) }
}

// damage flips a bit that was written to one of the queue's segments. A spare may have none.
func (d *disk) damage(random *rand.Rand) (done bool) {
	paths, err := filepath.Glob(filepath.Join(d.dir, "groups", group, "queue", "*.segment", "*"))
	d.must(err)
	for _, i := range random.Perm(len(paths)) {
		file, err := os.OpenFile(paths[i], os.O_RDWR, 0)
		d.must(err)
		defer file.Close()
		data, err := io.ReadAll(io.LimitReader(file, 4<<20))
		d.must(err)
		// The files are larger than what they hold.
		if data = bytes.TrimRight(data, "\x00"); len(data) > 0 && filepath.Base(paths[i]) != "LOCK" {
			at := random.IntN(len(data))
			_, err = file.WriteAt([]byte{data[at] ^ 1<<random.IntN(8)}, int64(at))
			d.must(err)
			d.t.Logf("    byte %d of %s", at, paths[i])
			return true
		}
	}
	return false
}
