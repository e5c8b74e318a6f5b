package config

import "errors"

// Listener returns the address that Load would put in Config.Listen, and whether it speaks TLS.
// It needs no file, and reads no certificate and no secret.
func Listener(options Options) (address string, secure bool, err error) {
	r, err := newReader(options)
	if errors.Is(err, ErrNotFound) {
		options.NoFile = true
		r, err = newReader(options)
	}
	if err != nil {
		return "", false, err
	}
	if n := r.source("listen"); n != nil {
		r.address(n, &r.config.Listen)
	}
	return r.config.Listen, r.source("tls.cert") != nil, r.err()
}
