package weburl

import (
	"net/url"
	"testing"
)

// Credentials follow a redirect only within one origin.
func TestAnOriginIgnoresOnlyCaseAndTheUsualPort(t *testing.T) {
	const home = "https://api.example"
	for address, same := range map[string]bool{
		"https://api.example/mcp/":  true,
		"HTTPS://API.Example/mcp":   true,
		"https://api.example:443":   true,
		"https://api.example:8443":  false,
		"https://api.example:80":    false,
		"http://api.example":        false,
		"https://a.api.example":     false,
		"https://api.example@other": false,
		// Unicode's lower case of this letter is i, but net/http dials another name.
		"https://ap\u0130.example": false,
		"https://ap%C4%B0.example": false,
	} {
		u, err := url.Parse(address)
		if err != nil {
			t.Fatal(err)
		}
		if got := Origin(u); (got == home) != same {
			t.Errorf("the origin of %s is %s", address, got)
		}
	}
}
