package kafka

import (
	"cmp"
	"crypto/tls"
	"errors"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/sqlsync-io/sqlsync/listener/internal/outlet"
)

// defaultMaxMessage is just below a broker's default message.max.bytes.
const defaultMaxMessage = 1_000_000

type params struct {
	Brokers        []string      `yaml:"brokers" doc:"HOST:PORT of some brokers." required:"true"`
	Topic          outlet.Route  `yaml:"topic" doc:"The template of the topics."`
	Tombstones     bool          `yaml:"tombstones" doc:"Follows each delete with an empty record."`
	MaxMessageSize outlet.Size   `yaml:"max_message_size" doc:"The most bytes in one record."`
	Timeout        time.Duration `yaml:"timeout" doc:"How long the brokers have for an answer."`
	SASL           string        `yaml:"sasl" doc:"plain, scram-sha-256 or scram-sha-512."`
	User           string        `yaml:"user" doc:"The user for sasl."`
	Password       string        `yaml:"password" doc:"The password for sasl."`
	Secure         bool          `yaml:"tls" doc:"Whether to connect with TLS."`
	TLS            outlet.TLS    `yaml:",inline"`
}

var brokerAddress = regexp.MustCompile(`^([\w.-]+|\[[\w:.%]+\])(:\d{1,5})?$`)

func (p params) seeds() ([]string, error) {
	seeds := strings.Split(strings.ReplaceAll(strings.Join(p.Brokers, ","), " ", ""), ",")
	if slices.ContainsFunc(seeds, func(seed string) bool { return !brokerAddress.MatchString(seed) }) {
		return nil, errors.New("set params.brokers to a list of host:port; credentials go in params.user and params.password")
	}
	return seeds, nil
}

func (p params) mechanisms() ([]sasl.Mechanism, error) {
	if p.SASL+p.User+p.Password == "" {
		return nil, nil
	}
	if p.User != "" && p.Password != "" {
		switch auth := (scram.Auth{User: p.User, Pass: p.Password}); strings.ToLower(p.SASL) {
		case "plain":
			return []sasl.Mechanism{plain.Auth{User: p.User, Pass: p.Password}.AsMechanism()}, nil
		case "scram-sha-256":
			return []sasl.Mechanism{auth.AsSha256Mechanism()}, nil
		case "scram-sha-512":
			return []sasl.Mechanism{auth.AsSha512Mechanism()}, nil
		}
	}
	return nil, errors.New("set params.user, params.password and params.sasl together; sasl is plain, scram-sha-256 or scram-sha-512")
}

// options are those of an idempotent producer that waits for all replicas, as kgo's are by default.
func (p params) options(dir string) ([]kgo.Opt, error) {
	seeds, badBrokers := p.seeds()
	mechanisms, badSASL := p.mechanisms()
	security, badTLS := p.TLS.Load(dir)
	if err := cmp.Or(badBrokers, badSASL, badTLS, outlet.CheckTimeout(p.Timeout)); err != nil {
		return nil, err
	}
	options := []kgo.Opt{
		kgo.SeedBrokers(seeds...), kgo.SASL(mechanisms...), kgo.ClientID("sqlsync"), kgo.AllowAutoTopicCreation(),
		kgo.RecordPartitioner(kgo.BasicConsistentPartitioner(partitioner)),
		// A partition that fails takes all its buffered records with it. One added later would overtake them.
		kgo.ManualFlushing(), kgo.MaxBufferedRecords(math.MaxInt32),
		kgo.ProducerBatchMaxBytes(int32(p.MaxMessageSize)), kgo.BrokerMaxWriteBytes(max(2*int32(p.MaxMessageSize), 100<<20)),
		kgo.MetadataMinAge(time.Second / 4),
	}
	if security != nil || p.Secure {
		options = append(options, kgo.DialTLSConfig(cmp.Or(security, new(tls.Config))))
	}
	return options, nil
}

// byKey in a record's Partition leaves the choice to the hash of its key, as in Kafka's own client.
const byKey = -1

func partitioner(topic string) func(*kgo.Record, int) int {
	keyed := kgo.StickyKeyPartitioner(nil).ForTopic(topic)
	return func(record *kgo.Record, partitions int) int {
		if record.Partition != byKey {
			return int(record.Partition)
		}
		return keyed.Partition(record, partitions)
	}
}
