package builtins_test

import (
	"context"
	"fmt"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/listener"
)

const topic = "changes"

// kafkaSink is franz-go's broker in memory, which the listener reaches through a proxy.
type kafkaSink struct {
	proxied
	t          *testing.T
	cluster    *kfake.Cluster
	partitions int32
	consumer   *kgo.Client
	records    []*kgo.Record
}

// disguised makes a broker advertise another address than its own.
type disguised struct {
	net.Listener
	as net.Addr
}

func (d disguised) Addr() net.Addr { return d.as }

func newKafkaSink(t *testing.T, partitions int32, options ...kfake.Opt) *kafkaSink {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	testdb.Must(t, err)
	k := &kafkaSink{proxied: proxied{testdb.NewProxy(t, socket.Addr().String())}, t: t, partitions: partitions}
	advertised, err := net.ResolveTCPAddr("tcp", k.Addr)
	testdb.Must(t, err)
	k.cluster, err = kfake.NewCluster(append(options, kfake.NumBrokers(1), kfake.SeedTopics(partitions, topic),
		kfake.ListenFn(func(string, string) (net.Listener, error) { return disguised{socket, advertised}, nil }))...)
	testdb.Must(t, err)
	t.Cleanup(k.cluster.Close)
	k.consumer, err = kgo.NewClient(kgo.SeedBrokers(k.Addr), kgo.ConsumeTopics(topic),
		kgo.Dialer(func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, socket.Addr().String())
		}))
	testdb.Must(t, err)
	t.Cleanup(k.consumer.Close)
	return k
}

func (k *kafkaSink) params() string { return k.paramsWith(", timeout: 3s") }

func (k *kafkaSink) paramsWith(more string) string {
	return fmt.Sprintf("{brokers: [%q], topic: %s%s}", k.Addr, topic, more)
}

func (k *kafkaSink) read() []*kgo.Record {
	ctx, cancel := context.WithTimeout(k.t.Context(), 90*time.Second)
	defer cancel()
	stored := 0
	for partition := range k.partitions {
		stored += int(k.cluster.PartitionInfo(topic, partition).HighWatermark)
	}
	for len(k.records) < stored {
		fetches := k.consumer.PollFetches(ctx)
		testdb.Must(k.t, fetches.Err())
		k.records = append(k.records, fetches.Records()...)
	}
	return k.records
}

func (k *kafkaSink) received() (all []envelope) {
	for _, record := range k.read() {
		all = append(all, parse[envelope](k.t, record.Value))
	}
	return all
}

func TestKafkaPartitionsByRowAndTellsAllOfATruncation(t *testing.T) {
	t.Parallel()
	k := newKafkaSink(t, 3)
	testdb.Must(t, open(t, t.TempDir(), "kafka", k.paramsWith("")).send(churn(30)...))
	byPartition := map[int32][]envelope{}
	for i, e := range k.received() {
		byPartition[k.records[i].Partition] = append(byPartition[k.records[i].Partition], e)
	}
	requireChurn(t, byPartition, 3, 30)
}

func TestKafkaTombstonesFollowADeleteAndAChangeOfKey(t *testing.T) {
	t.Parallel()
	k := newKafkaSink(t, 1)
	testdb.Must(t, open(t, t.TempDir(), "kafka", k.paramsWith(", tombstones: true")).send(
		change('u', 1, item(1, 0), item(1, 1)), change('u', 2, item(1, 1), item(2, 1)), change('d', 3, item(2, 1), nil)))
	var got []string
	for _, record := range k.read() {
		got = append(got, fmt.Sprintf("%s %t", record.Key, record.Value == nil))
	}
	const key = `{"schema":"public","table":"items","key":{"id":`
	if want := []string{key + "1}} false", key + "2}} false", key + "1}} true", key + "2}} false", key + "2}} true"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestKafkaHasEachEventOnceThoughAnAcknowledgementIsLost(t *testing.T) {
	t.Parallel()
	k := newKafkaSink(t, 1)
	l := open(t, t.TempDir(), "kafka", k.paramsWith(""))
	testdb.Must(t, l.send(inserts(1, 1, 0)...))
	k.stall()
	sent := make(chan error)
	go func() { sent <- l.send(inserts(2, 50, 0)...) }()
	testdb.Eventually(t, "the broker to have the events", func() error { return hasRow(k, 50) })
	k.Cut()
	k.Restore()
	testdb.Must(t, <-sent)
	requireIDs(t, k.received(), 1, 50)
}

func TestNoRecordOvertakesOneThatKafkaRefused(t *testing.T) {
	t.Parallel()
	k := newKafkaSink(t, 1)
	l := open(t, t.TempDir(), "kafka", k.paramsWith(", max_message_size: 2KiB"))
	err := l.send(slices.Concat(inserts(1, 1, 4000), inserts(2, 3, 0))...)
	if fails(t, err, "max_message_size"); !listener.IsBadData(err) {
		t.Errorf("%v is no data error", err)
	}
	k.cluster.ControlKey(int16(kmsg.Produce), func(r kmsg.Request) (kmsg.Response, error, bool) {
		asked, response := r.(*kmsg.ProduceRequest).Topics[0], r.ResponseKind().(*kmsg.ProduceResponse)
		response.Topics = []kmsg.ProduceResponseTopic{{
			Topic: asked.Topic, TopicID: asked.TopicID, Partitions: []kmsg.ProduceResponseTopicPartition{{ErrorCode: kerr.TopicAuthorizationFailed.Code}},
		}}
		return response, nil, true
	})
	fails(t, l.send(inserts(1, 100, 0)...), "TOPIC_AUTHORIZATION_FAILED")
	testdb.Must(t, l.send(inserts(1, 100, 0)...))
	requireIDs(t, k.received(), 1, 100)
}

func TestKafkaNamesAWrongPasswordAndAMissingTopic(t *testing.T) {
	t.Parallel()
	k := newKafkaSink(t, 1, kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-256", "u", testdb.Password))
	k.consumer.Close()
	login := ", sasl: scram-sha-256, user: u, password: " + testdb.Password
	testdb.Must(t, open(t, t.TempDir(), "kafka", k.paramsWith(login)).send(inserts(1, 1, 0)...))
	fails(t, open(t, t.TempDir(), "kafka", k.paramsWith(login+"x")).send(inserts(1, 1, 0)...), "cannot connect")
	fails(t, open(t, t.TempDir(), "kafka", fmt.Sprintf("{brokers: %q%s}", k.Addr, login)).send(inserts(1, 1, 0)...), "topic sqlsync.shop.items does not exist")
}
