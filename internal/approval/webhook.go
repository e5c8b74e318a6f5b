package approval

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/store"
	"github.com/patchbay-mcp/patchbay/internal/weburl"
)

const (
	// mostAnnouncements may be under way at once.
	mostAnnouncements = 256
	deliveryTimeout   = 10 * time.Second
)

// retryPauses come between the tries.
var retryPauses = []time.Duration{time.Second, 5 * time.Second, 25 * time.Second}

func newWebhookClient() *http.Client {
	return &http.Client{
		Timeout:       deliveryTimeout,
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// announce never waits.
func (x *Desk) announce(hook config.Webhook, a store.Approval) {
	complain := func(cause error) {
		x.options.Log.Warn("a request for approval was not announced to approvals.webhook", "request", a.ID, "cause", cause.Error())
	}
	select {
	case x.announcing <- struct{}{}:
	default:
		complain(fmt.Errorf("%d others are under way", mostAnnouncements))
		return
	}
	body := string(Describe(a).With("event", `"approval/request"`).JSON())
	x.spawn(func() {
		defer func() { <-x.announcing }()
		again, err := x.deliver(x.ctx, hook, body)
		for i := 0; again && i < len(retryPauses); i++ {
			select {
			case <-time.After(retryPauses[i]):
				again, err = x.deliver(x.ctx, hook, body)
			case <-x.ctx.Done():
				again = false
			}
		}
		if err != nil {
			complain(err)
		}
	})
}

// deliver tries once, and says whether another try could do better.
func (x *Desk) deliver(ctx context.Context, hook config.Webhook, body string) (again bool, _ error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, hook.URL, strings.NewReader(body))
	if err != nil {
		return false, errors.New("the URL is not valid")
	}
	now, mac := strconv.FormatInt(time.Now().Unix(), 10), hmac.New(sha256.New, []byte(hook.Secret))
	mac.Write([]byte(now + "." + body))
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Patchbay-Timestamp", now)
	r.Header.Set("Patchbay-Signature", "sha256="+hex.EncodeToString(mac.Sum(nil)))
	response, err := x.client.Do(r)
	if err != nil {
		return true, weburl.Cause(err)
	}
	defer response.Body.Close()
	status := response.StatusCode
	if status/100 == 2 {
		return false, nil
	}
	return status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout, fmt.Errorf("it answered with status %d", status)
}
