package config

import (
	"slices"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
)

const (
	aStore   = "store: {url: 'postgres://patchbay:the-password@db/patchbay'}\n"
	someKeys = `keys: ["the first of two keys\n", the second of two keys]`
)

func TestAReplicaHasAStoreAndKeysWhichAreSecrets(t *testing.T) {
	isolate(t)
	c := loadText(t, "a.yaml", aStore+"cluster: {"+someKeys+"}")
	expect.Alike(t, "keys", c.Cluster.Keys, []string{"the first of two keys", "the second of two keys"})
	for _, secret := range append([]string{"the-password"}, c.Cluster.Keys...) {
		expect.Alike(t, secret+" is a secret", slices.Contains(c.Secrets, secret), true)
	}
	expect.Alike(t, "with both", c.Replicated(), true)
	expect.Alike(t, "with a store alone", loadText(t, "a.yaml", aStore).Replicated(), false)
	expect.Alike(t, "with keys alone", loadText(t, "a.yaml", "cluster: {"+someKeys+"}").Replicated(), false)
}

func TestAnAdvertisedAddressIsAnOrigin(t *testing.T) {
	isolate(t)
	for given, want := range map[string]string{
		"http://10.0.0.7:7373/": "http://10.0.0.7:7373",
		"http://pod.example":    "http://pod.example",
		"http://fd00::7:7373":   "http://[fd00::7]:7373",
		"http://[fd00::7]:7373": "http://[fd00::7]:7373",
	} {
		expect.Alike(t, given, loadText(t, "a.yaml", aStore+"cluster: {advertise: '"+given+"', "+someKeys+"}").Cluster.Advertise, want)
	}
}

func TestMistakesInReplicasAreNamedWithoutTheirSecrets(t *testing.T) {
	isolate(t)
	advertising := func(address string) string {
		return aStore + "cluster: {advertise: '" + address + "', " + someKeys + "}"
	}
	for text, want := range map[string]string{
		"store: {url: 'mysql://a:the-password@db'}":       "postgres://",
		"store: {url: 'postgres://a:the-password%@db'}":   "percent-encoded",
		"cluster: {keys: [the-password]}":                 "at least 16 characters",
		"cluster: {advertise: 'http://10.0.0.7'}":         "need store.url and cluster.keys",
		aStore + "cluster: {advertise: 'http://a.b:737'}": "need store.url and cluster.keys",
		advertising("10.0.0.7:7373"):                      "such as http://",
		advertising("http://0.0.0.0:7373"):                "such as http://",
		advertising("http://:7373"):                       "such as http://",
		advertising("http://10.0.0.7/mcp"):                "with no path",
		advertising("https://10.0.0.7"):                   "https if tls is set",
	} {
		message := refusal(t, "a.yaml", text)
		expect.Says(t, message, want)
		expect.Alike(t, "a secret in "+message, strings.Contains(message, "the-password"), false)
	}
}
