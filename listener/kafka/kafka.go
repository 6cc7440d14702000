// Package kafka is the listener that produces events to Kafka topics, keyed by row.
package kafka

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
	"github.com/sqlsync-io/sqlsync/listener/internal/outlet"
)

const (
	// flushSize is how much is sent before its acknowledgements are awaited.
	flushSize = 4 << 20
	// framing covers the headers of a record and of its batch.
	framing = 128
)

type producer struct {
	outlet.Link
	options    []kgo.Opt
	router     outlet.Router
	tombstones bool
	maxMessage outlet.Size
	timeout    time.Duration
	encoder    event.JSONEncoder
	scratch    []byte
	// client outlasts failures: only within one producer does a broker refuse a late, old request.
	client *kgo.Client
}

// New is the listener.Factory of the type kafka.
func New(_ context.Context, p listener.Params) (listener.Listener, error) {
	given := params{Topic: outlet.DefaultRoute, MaxMessageSize: defaultMaxMessage, Timeout: outlet.DefaultTimeout}
	if err := p.Decode(&given); err != nil {
		return nil, err
	}
	options, err := given.options(p.Dir)
	if err != nil {
		return nil, err
	}
	if err := kgo.ValidateOpts(options...); err != nil {
		return nil, err
	}
	return &producer{
		Link: outlet.NewLink("Kafka " + strings.Join(given.Brokers, ",")), options: options, router: given.Topic.In(p.Database),
		tombstones: given.Tombstones, maxMessage: given.MaxMessageSize, timeout: given.Timeout, encoder: event.JSONEncoder{Database: p.Database},
	}, nil
}

// Start implements listener.Starter.
func (p *producer) Start(ctx context.Context) error { return p.ProcessEvents(ctx, event.Batch{}) }

// ProcessEvents returns nil once all in-sync replicas have every event.
func (p *producer) ProcessEvents(ctx context.Context, batch event.Batch) error {
	var err error
	if p.Report().Connection != connection.Alive {
		err = p.connect(ctx)
	}
	for events := batch.Events; err == nil && len(events) > 0; {
		events, err = p.produceSome(ctx, events)
	}
	return p.Track(err)
}

// connect names the cause of an outage, which a record only waits out, and settles earlier records.
func (p *producer) connect(ctx context.Context) (err error) {
	if p.client == nil {
		if p.client, err = kgo.NewClient(p.options...); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	if err := p.client.Ping(ctx); err != nil {
		return fmt.Errorf("cannot connect: %w", err)
	}
	return p.explainTimeout(p.client.Flush(ctx))
}

func (p *producer) explainTimeout(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no acknowledgement within %s: check that the brokers run, and that each partition has a leader and enough replicas in sync", p.timeout)
	}
	return err
}

// produceSome delivers the first events, and returns the rest.
func (p *producer) produceSome(ctx context.Context, events []event.Event) (rest []event.Event, err error) {
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	var records []*kgo.Record
	for total := 0; len(events) > 0 && total < flushSize; events = events[1:] {
		added := len(records)
		if records, err = p.appendRecords(ctx, records, &events[0]); err != nil {
			return nil, err
		}
		total += (len(records) - added) * (len(records[added].Value) + framing)
	}
	outcomes := make(chan error, len(records))
	report := func(record *kgo.Record, err error) { outcomes <- explain(record.Topic, err) }
	for _, record := range records {
		p.client.Produce(ctx, record, report)
	}
	err = p.client.Flush(ctx)
	for i := 0; i < len(records) && err == nil; i++ {
		err = <-outcomes
	}
	return events, p.explainTimeout(err)
}

// appendRecords adds an event's record, and then its copies for other partitions or its tombstone.
func (p *producer) appendRecords(ctx context.Context, records []*kgo.Record, e *event.Event) ([]*kgo.Record, error) {
	record := &kgo.Record{Topic: p.router.Name(e.Table.TableName), Partition: byKey}
	p.scratch = p.encoder.AppendKey(outlet.Reuse(p.scratch), e)
	keySize := len(p.scratch)
	p.scratch = p.encoder.Append(p.scratch, e)
	if size := len(p.scratch) + len(record.Topic) + framing; size > int(p.maxMessage) {
		return nil, outlet.TooLarge(e, size, p.maxMessage, "raise params.max_message_size and the topic's max.message.bytes")
	}
	encoded := bytes.Clone(p.scratch)
	record.Key, record.Value = encoded[:keySize], encoded[keySize:]

	if outlet.ConcernsAllRows(e) {
		partitions, err := p.countPartitions(ctx, record.Topic)
		for partition := range partitions {
			records = append(records, &kgo.Record{Topic: record.Topic, Partition: int32(partition), Key: record.Key, Value: record.Value})
		}
		return records, explain(record.Topic, err)
	}
	records = append(records, record)
	if p.tombstones && len(e.Table.Key) > 0 && len(e.Before) > 0 {
		old := p.encoder.AppendKey(nil, &event.Event{Op: event.OpDelete, Table: e.Table, Before: e.Before})
		if e.Op == event.OpDelete || !bytes.Equal(old, record.Key) {
			records = append(records, &kgo.Record{Topic: record.Topic, Partition: byKey, Key: old})
		}
	}
	return records, nil
}

func (p *producer) countPartitions(ctx context.Context, topic string) (int, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics, request.AllowAutoTopicCreation = []kmsg.MetadataRequestTopic{{Topic: &topic}}, true
	response, err := request.RequestWith(ctx, p.client)
	if err != nil {
		return 0, err
	}
	for _, found := range response.Topics {
		if err := kerr.ErrorForCode(found.ErrorCode); err != nil || len(found.Partitions) > 0 {
			return len(found.Partitions), err
		}
	}
	return 0, kerr.UnknownTopicOrPartition
}

func explain(topic string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return fmt.Errorf("topic %s does not exist, and the brokers do not create topics: create it, or change params.topic", topic)
	case errors.Is(err, kerr.MessageTooLarge), errors.Is(err, kerr.RecordListTooLarge):
		return fmt.Errorf("topic %s: %w: lower params.max_message_size to the topic's max.message.bytes", topic, err)
	}
	return fmt.Errorf("topic %s: %w", topic, err)
}

// Close implements io.Closer.
func (p *producer) Close() error {
	if p.client != nil {
		p.client.Close()
	}
	return nil
}
