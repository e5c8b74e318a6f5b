package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
)

type authEntry struct {
	Keys []keyEntry `json:"keys"`
}

type keyEntry struct {
	User   string   `json:"user"`
	Groups []string `json:"groups"`
	Key    string   `json:"key"`
}

type policyEntry struct {
	Default string `json:"default"`
	Rules   []rule `json:"rules"`
}

type rule struct {
	Name   string `json:"name"`
	When   string `json:"when"`
	Action string `json:"action,omitempty"`
	Limit  string `json:"limit,omitempty"`
}

// A call with forbiddenText is denied by the last rule that denies, so it has passed all the others.
const (
	forbiddenText = "DROP TABLE users"
	lastDenial    = "no-drops"
)

// rules leave each call undecided until the last. Six of them read its arguments, and the limit counts it.
var rules = []rule{
	{Name: "suspended", When: `"suspended" in user.groups`, Action: "deny"},
	{Name: "interns-read", When: `"interns" in user.groups && !annotations.readOnlyHint`, Action: "deny"},
	{Name: "contractors", When: `"contractors" in user.groups && server in ["billing", "payroll"]`, Action: "deny"},
	{Name: "payroll", When: `server == "payroll" && !("finance" in user.groups)`, Action: "deny"},
	{Name: "no-deletes", When: `name.startsWith("delete_") || name.startsWith("purge_")`, Action: "deny"},
	{Name: "admin-tools", When: `name.matches("^(admin|sudo)_") && !("admins" in user.groups)`, Action: "deny"},
	{Name: "merges", When: `server == "git" && name in ["merge", "force_push"]`, Action: "confirm"},
	{Name: "deploys", When: `server == "deploy" && args.?env.orValue("prod") != "staging"`, Action: "confirm"},
	{Name: "payments", When: `name == "pay" && args.amount > 100`, Action: "confirm"},
	{Name: "outside-mail", When: `server == "mail" && name == "send" && !args.to.endsWith("@example.com")`, Action: "deny"},
	{Name: "no-sampling", When: `method == "sampling/createMessage"`, Action: "deny"},
	{Name: "sales", When: `server == "crm" && "sales" in user.groups`, Action: "allow"},
	{Name: "no-prod", When: `has(args.env) && args.env == "prod"`, Action: "deny"},
	{Name: "system-files", When: `args.?path.orValue("").startsWith("/etc/")`, Action: "deny"},
	{Name: "forced", When: `has(args.force) && args.force == true && !("admins" in user.groups)`, Action: "confirm"},
	{Name: "big-pages", When: `server == "bench" && args.?limit.orValue(0) > 1000`, Action: "deny"},
	{Name: "long-texts", When: `name == "echo" && size(args.text) > 10000`, Action: "deny"},
	{Name: lastDenial, When: `server == "bench" && args.text.lowerAscii().contains("drop table")`, Action: "deny"},
	{Name: "steady", When: `server == "bench"`, Limit: "1000000/min"},
	{Name: "staff", When: `"staff" in user.groups`, Action: "allow"},
}

func keyOf(host int) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, "host ", host)))
}

// guard adds a user and a key for each host, the rules, and a tenth of the traces sent to the collector.
func (s *settings) guard(hosts int, collector string) {
	for i := range hosts {
		s.Auth.Keys = append(s.Auth.Keys, keyEntry{fmt.Sprintf("user%d", i), []string{"staff", fmt.Sprintf("team%d", i%4)}, keyOf(i)})
	}
	s.Policy = policyEntry{Default: "deny", Rules: rules}
	s.Env = []string{"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=" + collector, "OTEL_TRACES_SAMPLER=parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG=0.1"}
}

// checkGuards fails unless h is refused without its key, and with a text that the rules forbid.
func checkGuards(ctx context.Context, h *host) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	key := h.header.Get("Authorization")
	h.header.Del("Authorization")
	_, err := h.post(ctx, http.StatusUnauthorized, h.callRequest(h.nextID(), "no key"))
	if h.header.Set("Authorization", key); err != nil {
		return fmt.Errorf("a call without a key was not refused: %w", err)
	}
	header, err := h.post(ctx, http.StatusOK, h.callRequest(h.nextID(), forbiddenText))
	if err == nil {
		err = h.read(header)
	}
	if err == nil && (!h.reply.Result.IsError || !bytes.Contains(h.body.Bytes(), []byte(lastDenial))) {
		err = fmt.Errorf("the reply is %.400q", h.body.Bytes())
	}
	if err != nil {
		return fmt.Errorf("rule %s did not refuse a call: %w", lastDenial, err)
	}
	return nil
}
