package hosts

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

const secretWords = `(?:key|token|secret|passw(?:or)?d|passphrase|credential|cred|authorization|bearer|cookie|signature)s?`

var (
	// reference matches $${, or one of Patchbay's variables with its name and default.
	reference = regexp.MustCompile(`\$\$\{|\$\{([^{}:]*)(?::-((?:\$\{[^{}]*\}|[^{}])*)|(?:\$\{[^{}]*\}|[^{}])*)\}`)

	secretName = regexp.MustCompile(`(?i)` + secretWords + `(?:$|[^a-z]|value$)|(?:^|[^a-z])(?:auth(?:$|[^a-z])|(?:pat|pass|pwd|pw|sig|jwt|session)$)`)
	// aboutSecret is a name that tells of a secret without holding it.
	aboutSecret = regexp.MustCompile(`(?i)(?:file|path|dir|url|uri|name|type|mode|method|limit|max[-_]?tokens)$|^--(?:no|skip|disable|enable|use)-`)
	harmless    = regexp.MustCompile(`(?i)^(?:true|false|yes|no|on|off|none|oauth2?|\d{0,3}|(?:[/~]|\.\.?/|[a-z]:\\)[^+=]*\.\w{2,5})$`)
	scheme      = regexp.MustCompile(`(?i)^(?:bearer|basic|token) +`)

	// inline are the shapes of a secret inside longer text. The group is the secret.
	inline = []*regexp.Regexp{
		regexp.MustCompile(`://[^/\s:@]*:([^\s/]+)@`),
		// A database's password may hold a slash, and a web address may have a token for its user.
		regexp.MustCompile(`^(?:postgres|mysql|maria|mongo|redis|amqp)[\w+]*://[^/\s:@]*:([^\s?]+)@`),
		regexp.MustCompile(`https?://([^/\s:@?#]+)@`),
		regexp.MustCompile(`https://hooks\.[^/\s]+/services/(\S+)`),
		regexp.MustCompile(`(?i)(?:^|;) *(?:password|pwd)=([^;"']+);`),
		regexp.MustCompile(`^\w+[:/]([^\s/]+)@(?:tcp|unix)\(`),
		regexp.MustCompile(`(?i)\b(?:bearer|basic) +([^\s"']{6,})`),
		regexp.MustCompile(`((?:\bsk-|\b[sr]k_live_|\bgh[pousr]_|github_pat_|glpat-|xox[a-z]-|\bAKIA|\bAIza|\beyJ)[\w.-]{12,})`),
		regexp.MustCompile(`(?s)(-----BEGIN [A-Z ]*PRIVATE KEY-----.*)`),
	}
	// assignment is NAME=value, "name": "value", Name: value, or --name value in a shell's line.
	assignment = regexp.MustCompile(`(?:([\w.-]+)\\?["']?(?:=|: *)|(--[\w-]+) +)(?:\\"([^"]*?)\\"|"((?:[^"\\]|\\.)*)"|'([^']*)'|((?i:(?:bearer|basic|token) +)?[^\s&;"']+))`)
	// setting is a text that is one flag, header or variable, so that its value runs to the end whatever it holds.
	setting = regexp.MustCompile(`(?s)^(?:(--[\w-]+)=|([\w-]+): *)([^"'].*)$|^(?:--env=)?(\w+)=([^\s"']\S*)$`)
	// random is a word that may have been drawn by a machine, if it has digits too.
	random   = regexp.MustCompile(`[A-Za-z0-9]{16,}|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}`)
	word     = regexp.MustCompile(`[\w+%~-]+=*`)
	base64   = regexp.MustCompile(`^[A-Za-z0-9+][A-Za-z0-9+/]{31,}=*$`)
	filePath = regexp.MustCompile(`^(?:[/~.]|[A-Za-z]:[\\/])`)
	unsafe   = regexp.MustCompile(`[^a-z0-9_]+`)
)

func namesSecret(name string) bool {
	return secretName.MatchString(name) && !aboutSecret.MatchString(name)
}

// vault is the private files of one import. It never replaces a file, which an earlier config may use.
type vault struct {
	folder string
	// spelt is the folder as the config names it.
	spelt string
	files map[string][]byte
}

// keep returns the variable that stands for a secret.
func (v *vault) keep(label, secret string) string {
	// ${file:…} drops final line breaks, so they stay outside.
	body := strings.TrimRight(secret, "\r\n")
	content := []byte(body + "\n")
	label = strings.Trim(unsafe.ReplaceAllString(strings.ToLower(label), "-"), "-")
	label = label[max(0, len(label)-80):]
	for name, n := label, 2; ; name, n = fmt.Sprintf("%s-%d", label, n), n+1 {
		path := filepath.Join(v.folder, name)
		held, taken := v.files[path]
		if _, err := os.Lstat(path); !taken && err == nil {
			held, _ = readFile(path)
			taken = true
		}
		if !taken || bytes.Equal(held, content) {
			v.files[path] = content
			return "${file:" + v.spelt + "/" + name + "}" + secret[len(body):]
		}
	}
}

// hide moves the secrets in a value to files. With whole set, all of it is one.
func (v *vault) hide(label, value string, whole bool) string {
	// Variables are blanked, so that the shapes can span them.
	blanked := []byte(value)
	var variables [][]int
	for _, at := range reference.FindAllStringSubmatchIndex(value, -1) {
		if at[2] >= 0 {
			variables = append(variables, at)
			copy(blanked[at[0]:], strings.Repeat("*", at[1]-at[0]))
		}
	}
	secret := secretBytes(string(blanked), whole)
	var out strings.Builder
	for i := 0; i < len(value); {
		if len(variables) > 0 && variables[0][0] == i {
			at := variables[0]
			if at[4] < 0 {
				out.WriteString(value[i:at[1]])
			} else {
				out.WriteString(value[i:at[4]] + v.hide(label, value[at[4]:at[5]], secret[i] || namesSecret(value[at[2]:at[3]])) + "}")
			}
			i, variables = at[1], variables[1:]
			continue
		}
		end := i
		for end < len(value) && secret[end] == secret[i] && (len(variables) == 0 || end < variables[0][0]) {
			end++
		}
		if text := strings.ReplaceAll(value[i:end], "$${", "${"); secret[i] && strings.Trim(text, " :=-_./\r\n") != "" {
			out.WriteString(v.keep(label, text))
		} else {
			out.WriteString(value[i:end])
		}
		i = end
	}
	return out.String()
}

// passedOn is a variable that the server's own program or shell fills in.
var passedOn = regexp.MustCompile(`^(?:\$\$\{\w+\}|\$[A-Z_]+)$`)

// secretBytes tells for each byte of a text whether it is part of a secret.
func secretBytes(text string, whole bool) []bool {
	secret := make([]bool, len(text))
	mark := func(from, to int) {
		from += len(scheme.FindString(text[from:to]))
		if passedOn.MatchString(text[from:to]) {
			return
		}
		for i := from; i < to; i++ {
			secret[i] = true
		}
	}
	if whole && !harmless.MatchString(text) || base64.MatchString(text) && strings.ContainsAny(text, "0123456789") {
		mark(0, len(text))
		return secret
	}
	for _, shape := range inline {
		for _, at := range shape.FindAllStringSubmatchIndex(text, -1) {
			mark(at[2], at[3])
		}
	}
	if parts := setting.FindStringSubmatch(text); parts != nil && namesSecret(parts[1]+parts[2]+parts[4]) {
		if value := parts[3] + parts[5]; !harmless.MatchString(value) {
			mark(len(text)-len(value), len(text))
		}
	}
	// An assignment may begin inside another, as in --env=TOKEN=x and in a URL's query.
	for start, rounds := 0, 0; rounds < 1000; rounds++ {
		at := assignment.FindStringSubmatchIndex(text[start:])
		if at == nil {
			break
		}
		name := text[start+max(at[2], at[4]) : start+max(at[3], at[5])]
		from, to := start+max(at[6], at[8], at[10], at[12]), start+max(at[7], at[9], at[11], at[13])
		if namesSecret(name) && !harmless.MatchString(text[from:to]) {
			mark(from, to)
		}
		start = from
	}
	if !filePath.MatchString(text) && !strings.Contains(text, "@sha256:") {
		for _, at := range word.FindAllStringIndex(text, -1) {
			for _, run := range random.FindAllString(text[at[0]:at[1]], -1) {
				if strings.ContainsAny(run, "0123456789") {
					mark(at[0], at[1])
					break
				}
			}
		}
	}
	return secret
}

// save writes the files that are new, for their owner alone.
func (v *vault) save() error {
	if len(v.files) == 0 {
		return nil
	}
	if err := os.MkdirAll(v.folder, 0o700); err != nil {
		return err
	}
	if err := os.Chmod(v.folder, 0o700); err != nil {
		return err
	}
	// People keep their settings folder in git too.
	if err := create(filepath.Join(v.folder, ".gitignore"), []byte("*\n"), 0o600); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	for path, content := range v.files {
		if held, err := readFile(path); err == nil && bytes.Equal(held, content) {
			continue
		}
		if err := create(path, content, 0o600); err != nil {
			return err
		}
	}
	return nil
}
