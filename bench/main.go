// Command bench times the sqlsync binary beside the databases' own replication, and checks that
// every target ends equal to its source. Run it on Linux through scripts/bench.
//
// Source and targets are separate servers, made afresh for every run. The contenders take turns,
// on the same data and from the same starting state. sqlsync is timed as a whole process.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// workload is one job, named family/job. It returns a result for each peer or variant.
type workload struct {
	name string
	run  func(*trial) []result
}

var workloads = slices.Concat(
	postgresCatchUps,
	[]workload{{"copy/postgres", copyPostgres}, {"copy/mariadb-postgres", copyMariaDBToPostgres}},
	sysbenchCatchUps(testdb.MariaDB, 200_000),
	sysbenchCatchUps(testdb.MySQL, 100_000),
	shapeWorkloads(testdb.Postgres),
	shapeWorkloads(testdb.MariaDB),
	shapeWorkloads(testdb.MySQL),
	sqliteWorkloads,
	[]workload{{"across/engines", across}, commitToVisible(testdb.Postgres), commitToVisible(testdb.MariaDB)},
	memoryWorkloads(testdb.Postgres),
	memoryWorkloads(testdb.MariaDB),
	clusterWorkloads(testdb.Postgres),
	clusterWorkloads(testdb.MariaDB),
	[]workload{{"cluster/saturated", saturated}},
	listenerWorkloads,
	pollWorkloads,
	clientWorkloads,
	tableWorkloads(testdb.Postgres, testdb.MariaDB, testdb.MySQL, testdb.SQLite),
	[]workload{startUp(testdb.Postgres), startUp(testdb.MariaDB), startUp(testdb.MySQL), startUp(testdb.SQLite)},
	verifyWorkloads,
)

type options struct {
	pattern *regexp.Regexp
	scale   float64
	runs    int
	binary  string
}

func main() {
	log.SetFlags(log.Ltime)
	o := options{pattern: regexp.MustCompile("")}
	flag.Func("run", "run only the workloads that match this `regexp`", func(text string) (err error) {
		o.pattern, err = regexp.Compile(text)
		return err
	})
	flag.Float64Var(&o.scale, "scale", 1, "multiply the size of every table and backlog")
	flag.IntVar(&o.runs, "runs", 1, "repeat each workload, and report median times")
	flag.StringVar(&o.binary, "binary", "", "`path` of the sqlsync to measure (default: build ./cmd/sqlsync)")
	flag.Usage = usage
	flag.Parse()
	if flag.NArg() > 0 || o.runs < 1 || o.scale <= 0 {
		usage()
		os.Exit(2)
	}
	if err := run(o); err != nil {
		log.Fatal(err)
	}
}

func usage() {
	fmt.Fprintln(os.Stderr, "Usage: scripts/bench [flags]")
	flag.PrintDefaults()
	fmt.Fprintln(os.Stderr, "Workloads:")
	for _, w := range workloads {
		fmt.Fprintln(os.Stderr, " ", w.name)
	}
}

func run(o options) error {
	chosen := slices.DeleteFunc(slices.Clone(workloads), func(w workload) bool { return !o.pattern.MatchString(w.name) })
	if len(chosen) == 0 {
		return fmt.Errorf("no workload matches %q; -h lists them", o.pattern)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "sqlsync-bench-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if o.binary == "" {
		o.binary = filepath.Join(dir, "sqlsync")
		if output, err := exec.CommandContext(ctx, "go", "build", "-o", o.binary, "./cmd/sqlsync").CombinedOutput(); err != nil {
			return fmt.Errorf("build sqlsync: %w\n%s", err, output)
		}
	}

	var rows []row
	var failures error
	for _, w := range chosen {
		measured, err := measure(ctx, w, o, filepath.Join(dir, "data"))
		rows = append(rows, measured...)
		if err != nil {
			log.Printf("%s failed: %v", w.name, err)
			failures = errors.Join(failures, fmt.Errorf("%s failed", w.name))
		}
		if ctx.Err() != nil {
			break
		}
	}
	return errors.Join(printReport(rows), failures)
}

// measure runs a workload as often as asked, and returns a row for each peer.
func measure(ctx context.Context, w workload, o options, dataDir string) ([]row, error) {
	var rows []row
	for n := range o.runs {
		log.Printf("%s: run %d of %d", w.name, n+1, o.runs)
		t := &trial{ctx: ctx, scale: o.scale, binary: o.binary, dataDir: dataDir}
		results, err := t.run(w)
		if err != nil {
			return nil, err
		}
		for i, r := range results {
			if n == 0 {
				rows = append(rows, row{workload: strings.TrimSpace(w.name + " " + r.variant)})
			}
			rows[i].runs = append(rows[i].runs, r)
			log.Printf("%s: %s", rows[i].workload, r)
		}
	}
	return rows, nil
}
