package inspect

import (
	"errors"
	"net"
	"strings"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/internal/finding"
)

// certificateNotice is how long before its end a server's certificate is reported.
const certificateNotice = 14 * 24 * time.Hour

// judge takes the URL options that have the server's certificate checked.
func judge(t dialect.Transport, verifying string) error {
	var exposed, expiring error
	switch {
	case t.Verified, t.Host == "", strings.EqualFold(t.Host, "localhost"), net.ParseIP(t.Host).IsLoopback():
	case t.Encrypted:
		exposed = finding.Warnf("the server's certificate is not checked, so another host could pass for it: add %s to the URL", verifying)
	default:
		exposed = finding.Warnf("rows cross the network unencrypted: switch TLS on in the server, and add %s to the URL", verifying)
	}
	if t.Verified && !t.Expires.IsZero() && time.Until(t.Expires) < certificateNotice {
		expiring = finding.Warnf("the server's certificate expires on %s, and connections will then fail: renew it", t.Expires.Format(time.DateOnly))
	}
	return errors.Join(exposed, expiring)
}
