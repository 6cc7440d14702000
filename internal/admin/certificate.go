package admin

import (
	"crypto/tls"
	"sync"
	"time"
)

// rereadAfter is how soon a renewed certificate is taken up.
const rereadAfter = 5 * time.Second

// certificate is the server's, as its files were when they last made a pair.
type certificate struct {
	certFile, keyFile string

	mu     sync.Mutex
	pair   *tls.Certificate
	readAt time.Time
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pair == nil || time.Since(c.readAt) >= rereadAfter {
		pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
		if c.readAt = time.Now(); err == nil {
			c.pair = &pair
		} else if c.pair == nil {
			return nil, err
		}
	}
	return c.pair, nil
}
