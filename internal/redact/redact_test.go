package redact

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// random stands for the part of a token after its prefix.
const random = "A1b2C3d4E5f6G7h8I9j0"

var configured = New([]string{"s3cr/t v\"alue", "abcdef", "defghi", "20240001", ""})

func TestSecretsInTextAreMasked(t *testing.T) {
	for _, c := range [][2]string{
		{`use s3cr/t v"alue now`, "use * now"},
		{"?q=s3cr%2Ft+v%22alue&r=s3cr%2Ft%20v%22alue", "?q=*&r=*"},
		{`{"a":"s3cr/t v\"alue"}`, `{"a":"*"}`},
		{"xabcdefghix abcdef", "x*x *"},
		{"key ghp_" + random + ", sk-ant-" + random + ".", "key *, *."},
		{"AKIA" + random[:16] + " xoxb-1-" + random, "* *"},
		{"jwt eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln here", "jwt * here"},
		{"-H 'Authorization: Basic YTpi' x", "-H 'Authorization: *' x"},
		{"sent Bearer " + random + " twice", "sent Bearer * twice"},
		{"Cookie: a=1; b=2\nHost: x", "Cookie: *\nHost: x"},
		{"postgres://ana:p@ss@db:5432/x", "postgres://ana:*@db:5432/x"},
		{"https://x.example/?access_token=abc&page=2", "https://x.example/?access_token=*&page=2"},
		{"DB_PASSWORD=hunter2 run --api-key=k", "DB_PASSWORD=* run --api-key=*"},
		{`{"password": "a \" b", "n": 1}`, `{"password": "*", "n": 1}`},
		{"a -----BEGIN RSA PRIVATE KEY-----\nMII\n-----END RSA PRIVATE KEY----- b", "a * b"},
		{"-----BEGIN PRIVATE KEY-----\nMII", "*"},
		{"my key is pbk_" + random, "my key is *"},
		{`?h=Bearer%20ghp_` + random + ` "a\nghp_` + random + `"`, `?h=Bearer%20* "a\n*"`},
		{`"{\"password\":\"a b\",\"n\":1}"`, `"{\"password\":\"*\",\"n\":1}"`},
		{"mysql --password hunter2 --token 'a b' db", "mysql --password * --token '*' db"},
		{"REDIS_PASS=x ?X-Amz-Signature=ab12&a=1", "REDIS_PASS=* ?X-Amz-Signature=*&a=1"},
	} {
		if got, want := configured.Text(c[0]), strings.ReplaceAll(c[1], "*", Mask); got != want {
			t.Errorf("%s\n got %s\nwant %s", c[0], got, want)
		}
	}
}

func TestOrdinaryTextStays(t *testing.T) {
	for _, text := range []string{
		"", "Recife, São Paulo", "the bearer of bad news forgot a password", "https://ana@example.com:8443/a?page_token=2",
		"task-force-for-the-year-2026", "hf_hub_download_timeout", "max_tokens=100", "-----BEGIN CERTIFICATE-----", "password=",
		"psql --password --host db", "psql --no-password db", "boarding_pass=7", "oauth: invalid_grant", `100% \ %2`,
	} {
		if got := configured.Text(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestNamesAreJudgedInAnySpelling(t *testing.T) {
	for names, want := range map[string]bool{
		"password Password2 X-API-Key apiKey client_secret refreshToken AWS_SECRET_ACCESS_KEY auth PIN":       true,
		"the_name_of_this_member_goes_on_and_on_to_a_token password_of_the_account_that_runs_the_nightly_job": true,
		"key author maxTokens nextPageToken secretary shipping passenger design":                              false,
	} {
		for name := range strings.FieldsSeq(names) {
			if SecretName(name) != want {
				t.Errorf("SecretName(%q) is not %v", name, want)
			}
		}
	}
}

func TestACutNeverLeavesPartOfASecret(t *testing.T) {
	long := strings.Repeat("QZ", 600)
	r := New([]string{long})
	text := "é " + long + " ghp_" + random + " db://a:QQ@b"
	for limit := range len(text) {
		if got := r.Clip(text, limit); strings.ContainsAny(got, "QZA") || !utf8.ValidString(got) || !strings.HasSuffix(got, ellipsis) {
			t.Fatalf("cut at %d: %q", limit, got)
		}
	}
}

func TestJSONKeepsAllButItsSecrets(t *testing.T) {
	for _, c := range [][2]string{
		{"{ \"z\" : 123456789012345678901234567890,\n\"a\":[ 1.50, -0, 1e400, null, {} ] }", `{"z":123456789012345678901234567890,"a":[1.50,-0,1e400,null,{}]}`},
		{`{"login":{"pass\u0077ord":"x","pin":1234},"credentials":{"a":["}"]},"secret":true,"n":1}`, `{"login":{"password":"*","pin":"*"},"credentials":"*","secret":true,"n":1}`},
		{`{"abcdef":"\u0061bcdef","n":20240001}`, `{"*":"*","n":"*"}`},
		{`[{"name":"API_KEY","value":"x"},{"name":"CITY","value":"y"}]`, `[{"name":"API_KEY","value":"*"},{"name":"CITY","value":"y"}]`},
		{`["--token","x","--password","--host","db",["Authorization","Basic x"],["password","email"]]`, `["--token","*","--password","--host","db",["Authorization","*"],["password","email"]]`},
		{`[{"value":"x","key":"token"}]`, `[{"value":"*","key":"token"}]`},
		{`["a\\","\ud83d\n"]`, `["a\\","�\n"]`},
	} {
		got, cut := configured.AppendJSON(nil, c[0], 1000)
		if want := strings.ReplaceAll(c[1], "*", Mask); string(got) != want || cut {
			t.Errorf("%s\n got %s, cut %v\nwant %s", c[0], got, cut, want)
		}
	}
}

func TestJSONOverTheLimitIsCutToValidJSON(t *testing.T) {
	for _, value := range []string{
		`"` + strings.Repeat("é", 5000) + `"`,
		strings.Repeat("9", 5000),
		`{"a":[` + strings.Repeat(`{"b":1},`, 5000) + `1],"c":2}`,
		`{"` + strings.Repeat("k", 5000) + `":1}`,
		strings.Repeat("[", 100) + strings.Repeat("]", 100),
	} {
		if got, cut := configured.AppendJSON(nil, value, 1000); !cut || len(got) > 1100 || !json.Valid(got) {
			t.Errorf("%.20s gives %s, cut %v", value, got, cut)
		}
	}
}

func TestACutBeforeTheNameDoesNotShowItsValue(t *testing.T) {
	for _, members := range []string{`"value":"77"`, `"value":77`, `"value":["77"]`, `"key":"k1","value":"77"`} {
		value := `{"env":[{"name":"CITY","value":"Oslo"},{` + members + `,"note":"for the build","name":"API_KEY"}]}`
		for limit := range len(value) {
			if got, _ := configured.AppendJSON(nil, "["+strings.Repeat("1,", 50)+value+"]", 100+limit); strings.Contains(string(got), "77") {
				t.Fatalf("cut at %d: %s", limit, got)
			}
		}
	}
	if got, _ := configured.AppendJSON(nil, `{"value":[`+strings.Repeat("1,", 500)+`1]}`, 100); !strings.HasPrefix(string(got), `{"value":[1,1,`) {
		t.Errorf("a long list gives %s", got)
	}
}

func FuzzAppendJSON(f *testing.F) {
	f.Add(`{"password":{"a":"\\"},"b":["abcdef token: 'x\\",1e5,null],"name":"pin","value":2}`, uint8(200))
	f.Add(`["-----BEGIN PRIVATE KEY","a://b:c@d Bearer eyJaaaaaaaaa.b"]`, uint8(20))
	f.Fuzz(func(t *testing.T, value string, limit uint8) {
		if strings.Contains(configured.Text(value), "abcdef") {
			t.Error("Text kept a secret")
		}
		lenient := []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
		if !jsontext.Value(value).IsValid(lenient...) {
			return
		}
		got, _ := configured.AppendJSON(nil, value, int(limit))
		if !jsontext.Value(got).IsValid(lenient[0]) || strings.ContainsAny(string(got), "\r\n") || strings.Contains(string(got), "defghi") {
			t.Errorf("got %s", got)
		}
	})
}
