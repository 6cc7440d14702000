// Command workers is one of several processes that share the events in a NATS stream. Any worker
// may get any event, but a row's events are handled one at a time, in commit order.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/signal"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// These match sqlsync.yaml.
const stream, subject, partitions = "ORDERS", "orders", 8

// change is the part of an event that this example reads.
type change struct {
	Op            string
	Before, After json.RawMessage
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	err := work(ctx, os.Getenv("NATS_URL"), func(c change) error {
		_, err := fmt.Printf("%s %s -> %s\n", c.Op, c.Before, c.After)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
}

// work calls handle, from several goroutines, until ctx ends.
func work(ctx context.Context, url string, handle func(change) error) error {
	closed := make(chan struct{})
	conn, err := nats.Connect(url, nats.MaxReconnects(-1), nats.ClosedHandler(func(*nats.Conn) { close(closed) }))
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	for partition := range partitions {
		// All workers share one consumer for each partition. It hands out the next event only once
		// the last is acknowledged, and gives that of a worker that died to another.
		consumer, err := js.CreateOrUpdateConsumer(ctx, stream, jetstream.ConsumerConfig{
			Durable:       fmt.Sprint("workers-", partition),
			FilterSubject: fmt.Sprint(subject, ".", partition),
			MaxAckPending: 1,
			AckWait:       10 * time.Second,
		})
		if err != nil {
			return fmt.Errorf("joining the stream %s, which sqlsync creates: %w", stream, err)
		}
		if _, err := consumer.Consume(func(m jetstream.Msg) { process(m, handle) }, jetstream.PullMaxMessages(1)); err != nil {
			return err
		}
	}
	<-ctx.Done()
	if err := conn.Drain(); err != nil {
		return err
	}
	<-closed
	return nil
}

func process(m jetstream.Msg, handle func(change) error) {
	var c change
	err := json.Unmarshal(m.Data(), &c)
	if err == nil {
		err = handle(c)
	}
	if err == nil {
		err = m.Ack()
	}
	if err != nil {
		log.Printf("the event comes again when its AckWait is over: %v", err)
	}
}
