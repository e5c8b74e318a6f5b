package upstream

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
)

// advise adds what the operator can do to a failure whose own words do not say.
func (s *Server) advise(err error, stderr []string) error {
	if remedy := s.remedy(err, stderr); remedy != "" {
		return fmt.Errorf("%w; %s", err, remedy)
	}
	return err
}

func (s *Server) remedy(err error, stderr []string) string {
	if turnedAway, ok := errors.AsType[refused](err); ok {
		err = turnedAway.error
	}
	key := "servers." + s.config.Name
	operation, onNetwork := errors.AsType[*net.OpError](err)
	switch {
	case is[unauthorized](err):
		return ""
	case is[exited](err) && len(stderr) > 0:
		return "see its stderr, and check the args and env of " + key + " (it inherits few variables)"
	case s.isProcess() && (is[exited](err) || is[silent](err)):
		return "check that the command and args of " + key + " start an MCP server on stdio"
	case onNetwork && operation.Op == "proxyconnect":
		return "check HTTPS_PROXY and HTTP_PROXY, or add the host to NO_PROXY"
	case is[*net.DNSError](err):
		return "check the host's name in " + key + ".url, and this machine's DNS or VPN"
	case onNetwork && operation.Op == "dial" && operation.Timeout():
		return "check the host and port in " + key + ".url, and any firewall or VPN on the way"
	case onNetwork && operation.Op == "dial":
		return "start the server, or correct the host and port in " + key + ".url"
	case is[tls.RecordHeaderError](err):
		return "it seems to speak no TLS, so check the scheme and port in " + key + ".url"
	case onNetwork, errors.Is(err, errCutShort):
		return "see the server's log, and check the scheme and port in " + key + ".url"
	case is[silent](err), is[foreign](err):
		return "see the server's log, and check that " + key + ".url is its MCP endpoint"
	}
	return ""
}
