package node

import (
	"net"
	"net/url"
	"slices"
)

// Serving tells the node where its HTTP server listens, so that it can lead clients there.
func (n *Node) Serving(scheme, address string) {
	own := n.config.Load().Node.HTTPAdvertise
	if own == "" {
		host, port, _ := net.SplitHostPort(address) // it is a socket's
		if net.ParseIP(host).IsUnspecified() {
			if n.cluster == nil {
				return // whoever has reached the only node knows a way
			}
			host, _, _ = net.SplitHostPort(n.cluster.gossip.Self().Address)
		}
		own = (&url.URL{Scheme: scheme, Host: net.JoinHostPort(host, port)}).String()
	}
	n.url.Store(&own)
	if n.cluster != nil {
		n.cluster.announce()
	}
}

func (n *Node) ownURL() string {
	if own := n.url.Load(); own != nil {
		return *own
	}
	return ""
}

// memberURLs lists where the live members serve HTTP.
func (n *Node) memberURLs() []string {
	urls := []string{n.ownURL()}
	if n.cluster != nil {
		urls = nil
		for _, peer := range n.cluster.gossip.Members() {
			urls = append(urls, peer.HTTP)
		}
	}
	return slices.DeleteFunc(urls, func(url string) bool { return url == "" })
}
