package chat

import (
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"
)

const (
	mostRetries  = 5
	longestPause = 2 * time.Minute
	// statusOverloaded is Anthropic's.
	statusOverloaded = 529
)

// busy reports whether the same request may pass later. OpenAI also answers 429 when the money has run out.
func (r response) busy() bool {
	if r.body.Get("error", "code").Text() == "insufficient_quota" || r.header.Get("X-Should-Retry") == "false" {
		return false
	}
	return r.status == http.StatusTooManyRequests || r.status == http.StatusServiceUnavailable || r.status == statusOverloaded
}

// pause is the wait that a busy API asks for, or else one that doubles.
func (r response) pause(retries int) time.Duration {
	if wait, ok := amount(r.header.Get("Retry-After-Ms"), time.Millisecond); ok {
		return wait
	}
	if wait, ok := amount(r.header.Get("Retry-After"), time.Second); ok {
		return wait
	}
	if until, err := http.ParseTime(r.header.Get("Retry-After")); err == nil {
		// The date is by the server's clock, which may not be ours.
		now, err := http.ParseTime(r.header.Get("Date"))
		if err != nil {
			now = time.Now()
		}
		return max(until.Sub(now), 0)
	}
	// Gemini says it in the body.
	for _, detail := range r.body.Get("error", "details").Elements() {
		if wait, err := time.ParseDuration(detail.Get("retryDelay").Text()); err == nil && wait >= 0 {
			return wait
		}
	}
	return time.Second<<retries + rand.N(time.Second/4)
}

func amount(text string, unit time.Duration) (time.Duration, bool) {
	n, err := strconv.ParseFloat(text, 64)
	// The cap keeps the product from overflowing.
	return time.Duration(min(n, 1e9) * float64(unit)), err == nil && n >= 0
}
