package config

import (
	"cmp"
	"net"
	"net/url"
	"strings"
)

// Cluster is what makes a proxy one of several replicas.
type Cluster struct {
	// Advertise is where the others reach this one. It is empty for the listener's own address.
	Advertise string
	// Keys are the secrets that all replicas share. The first seals, and all open.
	Keys []string
}

// Replicated reports whether serve joins the other proxies on its store.
func (c *Config) Replicated() bool { return c.StoreURL != "" && len(c.Cluster.Keys) > 0 }

const shortestSealKey = 16

var (
	storeSetting = setting{key: "store.url", read: (*reader).readStoreURL}
	keysSetting  = setting{key: "cluster.keys", read: (*reader).readSealKeys, fileOnly: true}
)

// readStoreURL never repeats the value, which may hold a password.
func (r *reader) readStoreURL(n *node) {
	text, ok := r.word(n)
	if !ok {
		return
	}
	address, err := url.Parse(text)
	if err != nil || address.Scheme != "postgres" && address.Scheme != "postgresql" {
		r.fail(n, "give a URL such as postgres://patchbay:secret@db.example.com/patchbay, with the password's special characters percent-encoded")
		return
	}
	r.config.StoreURL = text
	password, _ := address.User.Password()
	if password = cmp.Or(password, address.Query().Get("password")); len(password) >= 8 {
		r.config.Secrets = append(r.config.Secrets, password)
	}
}

func (r *reader) readSealKeys(n *node) {
	for _, item := range r.items(n) {
		// A key file often ends in a newline on one machine and not on another.
		if key, ok := r.text(item); ok && len(strings.TrimSpace(key)) < shortestSealKey {
			r.fail(item, "a key needs at least %d characters; make one with: openssl rand -base64 32", shortestSealKey)
		} else if ok {
			r.config.Cluster.Keys = append(r.config.Cluster.Keys, strings.TrimSpace(key))
		}
	}
	r.config.Secrets = append(r.config.Secrets, r.config.Cluster.Keys...)
}

func (r *reader) readAdvertise(n *node) {
	text, ok := r.word(n)
	if !ok {
		return
	}
	scheme, rest, _ := strings.Cut(strings.TrimSuffix(text, "/"), "://")
	// A pod's IPv6 address comes without brackets.
	if colon := strings.LastIndexByte(rest, ':'); colon > 0 && net.ParseIP(rest[:colon]) != nil {
		rest = net.JoinHostPort(rest[:colon], rest[colon+1:])
	}
	address, err := url.Parse(scheme + "://" + rest)
	if err != nil || scheme != "http" && scheme != "https" || address.Host != rest || address.Hostname() == "" || net.ParseIP(address.Hostname()).IsUnspecified() {
		r.fail(n, "give the address at which other replicas reach this one, such as http://10.0.0.7:7373, with no path")
		return
	}
	r.config.Cluster.Advertise = address.String()
}

func (r *reader) checkCluster() {
	c, advertise := r.config, r.source("cluster.advertise")
	switch {
	case advertise != nil && (r.source(storeSetting.key) == nil || r.source(keysSetting.key) == nil):
		r.fail(advertise, "replicas need store.url and cluster.keys too; add them, or remove this")
	case c.Cluster.Advertise != "" && strings.HasPrefix(c.Cluster.Advertise, "https:") != (c.TLS.Cert != ""):
		r.fail(advertise, "it must start with https if tls is set, and with http if not")
	}
}
