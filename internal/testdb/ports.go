package testdb

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"strconv"
	"testing"
)

// ReservePorts finds a loopback address for a cluster's member: free for TCP and UDP, and with the
// next TCP port free too. Other callers keep off both until the reservation is closed.
func ReservePorts() (addr netip.AddrPort, reservation io.Closer, err error) {
	// These even ports lie between those of the servers and those of outgoing connections.
	const first, pairs = 30000, 1300
	for range 100 {
		addr = netip.AddrPortFrom(netip.MustParseAddr(loopback), uint16(first+2*rand.IntN(pairs)))
		if reservation, err = net.ListenPacket("udp", NextPort(addr).String()); err != nil {
			continue
		}
		err = errors.Join(probe(net.ListenPacket("udp", addr.String())),
			probe(net.Listen("tcp", addr.String())), probe(net.Listen("tcp", NextPort(addr).String())))
		if err == nil {
			return addr, reservation, nil
		}
		_ = reservation.Close()
	}
	return addr, nil, fmt.Errorf("find two free ports: %w", err)
}

// Ports is ReservePorts for the length of a test.
func Ports(t testing.TB) netip.AddrPort {
	t.Helper()
	addr, reservation, err := ReservePorts()
	Must(t, err)
	t.Cleanup(func() { Must(t, reservation.Close()) })
	return addr
}

// NextPort returns the address on which a member that gossips on addr answers other members.
func NextPort(addr netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(addr.Addr(), addr.Port()+1)
}

func probe(socket io.Closer, err error) error {
	if err != nil {
		return err
	}
	return socket.Close()
}

// reservePort finds a free TCP port below the range of outgoing connections. Holding the UDP port
// of the same number keeps other test processes off it while its server is down.
func reservePort() (port int, reservation io.Closer, err error) {
	for range 100 {
		port = 10000 + rand.IntN(20000)
		addr := net.JoinHostPort(loopback, strconv.Itoa(port))
		if reservation, err = net.ListenPacket("udp", addr); err != nil {
			continue
		}
		if err = probe(net.Listen("tcp", addr)); err == nil {
			return port, reservation, nil
		}
		_ = reservation.Close()
	}
	return 0, nil, fmt.Errorf("find a free port: %w", err)
}
