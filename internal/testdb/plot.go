package testdb

import (
	"errors"
	"io"
	"net"
	"os"
	"strconv"
	"syscall"
)

// plot is a temporary directory and a port, which a server keeps across restarts.
type plot struct {
	Addr string // host:port
	Port int

	dir         string
	janitor     *janitor
	reservation io.Closer
}

// newPlot takes the signal with which to end a server that outlives this process.
func newPlot(name string, crash syscall.Signal) (p plot, err error) {
	if p.dir, err = os.MkdirTemp("", "sqlsync-"+name+"-"); err != nil {
		return p, err
	}
	if p.janitor, err = startJanitor(p.dir, crash); err != nil {
		return p, errors.Join(err, os.Remove(p.dir))
	}
	if p.Port, p.reservation, err = reservePort(); err != nil {
		return p, errors.Join(err, p.janitor.sweep())
	}
	p.Addr = net.JoinHostPort(loopback, strconv.Itoa(p.Port))
	return p, nil
}

func (p plot) clear() error { return errors.Join(p.janitor.sweep(), p.reservation.Close()) }
