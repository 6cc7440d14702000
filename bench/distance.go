package main

import (
	"io"
	"net"
	"strings"
	"time"
)

// away returns the database as it is reached through a proxy that adds so much to each round trip.
// The proxy limits no bandwidth but by the bytes that it holds in flight.
func (d *database) away(roundTrip time.Duration) *database {
	far, server := *d, *d.Instance
	if roundTrip == 0 {
		return &far
	}
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	d.t.check(err)
	d.t.cleanups = append(d.t.cleanups, socket.Close)
	server.Addr, server.Port = socket.Addr().String(), socket.Addr().(*net.TCPAddr).Port
	far.Instance, far.url = &server, strings.Replace(d.url, d.Addr, server.Addr, 1)
	go func() {
		for {
			client, err := socket.Accept()
			if err != nil {
				return
			}
			if near, err := net.Dial("tcp", d.Addr); err != nil {
				_ = client.Close()
			} else {
				go delay(client, near, roundTrip/2)
				go delay(near, client, roundTrip/2)
			}
		}
	}()
	return &far
}

// delay carries one direction of a connection, and closes it at its end.
func delay(from io.Reader, to io.WriteCloser, by time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	inFlight := make(chan packet, 16<<10)
	go func() {
		defer close(inFlight)
		for buffer := make([]byte, 256<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			inFlight <- packet{append([]byte(nil), buffer[:n]...), time.Now().Add(by)}
		}
	}()
	defer to.Close()
	for p := range inFlight {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data) // the other direction sees a connection's end
	}
}
