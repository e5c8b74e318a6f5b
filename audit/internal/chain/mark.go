package chain

import (
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Kinds of Mark. A head has a kind that no checkpoint has, so an earlier head cannot be made from the chain's own records.
const (
	kindCheckpoint = "checkpoint"
	kindOpen       = "open"    // a head whose chain may go on
	kindClosed     = "closed"  // a head that its writer left on stopping
	kindCrashed    = "crashed" // a head that a later process left for a writer that died
	kindPruned     = "pruned"  // an anchor
)

const (
	headsFolder = "heads"
	// horizonFile holds the anchor of the chain that ended last, of those that were pruned whole.
	horizonFile = "horizon"
)

// Mark is a signed statement that a chain had a record with this number and hash, and so all before it.
type Mark struct {
	Kind, Chain string
	Segment     int
	Seq         uint64
	Hash        string
	Time        time.Time
	// Text is the statement and its signature, as one word.
	Text string
}

var markForm = regexp.MustCompile(`^patchbay1\.([a-z]+)\.([\w-]+)\.(\d{1,9})\.(\d{1,18})\.([0-9a-f]{64})\.(\d{1,18})\.[0-9a-f]{128}$`)

// ParseMark does not check the signature.
func ParseMark(text string) (Mark, error) {
	parts := markForm.FindStringSubmatch(text)
	if parts == nil {
		return Mark{}, errors.New("it is not a whole checkpoint, which is one word that starts with patchbay1")
	}
	// The form leaves these no way to fail.
	segment, _ := strconv.Atoi(parts[3])
	seq, _ := strconv.ParseUint(parts[4], 10, 64)
	micros, _ := strconv.ParseInt(parts[6], 10, 64)
	return Mark{parts[1], parts[2], segment, seq, parts[5], time.UnixMicro(micros).UTC(), text}, nil
}

func (m Mark) sign(key ed25519.PrivateKey) Mark {
	m.Text = fmt.Sprintf("patchbay1.%s.%s.%d.%d.%s.%d", m.Kind, m.Chain, m.Segment, m.Seq, m.Hash, m.Time.UnixMicro())
	m.Text += "." + hex.EncodeToString(ed25519.Sign(key, []byte(m.Text)))
	return m
}

func (m Mark) ended() bool { return m.Kind == kindClosed || m.Kind == kindCrashed }

func (m Mark) link() link {
	l := link{seq: m.Seq}
	copy(l.hash[:], m.Hash)
	return l
}

// Keys are those whose signatures count.
type Keys []ed25519.PublicKey

var errSignature = errors.New("it is not signed by the key")

// open returns a mark that one of the keys signed, if it is of one of the kinds.
func (k Keys) open(text string, kinds ...string) (Mark, error) {
	m, err := ParseMark(text)
	if err != nil {
		return Mark{}, err
	}
	dot := strings.LastIndexByte(text, '.')
	signature, _ := hex.DecodeString(text[dot+1:])
	if !slices.ContainsFunc(k, func(key ed25519.PublicKey) bool { return ed25519.Verify(key, []byte(text[:dot]), signature) }) {
		return Mark{}, errSignature
	}
	if !slices.Contains(kinds, m.Kind) {
		return Mark{}, fmt.Errorf("it is of the kind %q", m.Kind)
	}
	return m, nil
}

// about is open for a mark about the chain, or about any if that is "".
func (k Keys) about(text, chain string, kinds ...string) (Mark, error) {
	m, err := k.open(text, kinds...)
	if err == nil && chain != "" && m.Chain != chain {
		return Mark{}, errors.New("it is about another chain")
	}
	return m, err
}

// load is about for a file.
func (k Keys) load(path, chain string, kinds ...string) (Mark, error) {
	text, err := readText(path)
	if err != nil {
		return Mark{}, err
	}
	return k.about(text, chain, kinds...)
}

func readText(path string) (string, error) {
	content, err := os.ReadFile(path)
	return strings.TrimSpace(string(content)), err
}

func (k Keys) head(dir, chain string) (Mark, error) {
	return k.load(headPath(dir, chain), chain, kindOpen, kindClosed, kindCrashed)
}

func headPath(dir, chain string) string   { return filepath.Join(dir, headsFolder, chain+".head") }
func anchorPath(dir, chain string) string { return filepath.Join(dir, headsFolder, chain+".anchor") }
func horizonPath(dir string) string       { return filepath.Join(dir, headsFolder, horizonFile) }

// save replaces a file with the mark. Each such file has one writer at a time.
func (m Mark) save(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return replace(path, func(file *os.File) error {
		_, err := file.WriteString(m.Text + "\n")
		return err
	})
}

// replace leaves at path either what was there or all that fill writes, even if the power fails.
func replace(path string, fill func(*os.File) error) error {
	draft, err := os.OpenFile(path+".draft", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err = fill(draft); err == nil {
		err = draft.Sync()
	}
	if closing := draft.Close(); err == nil {
		err = closing
	}
	if err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		_ = os.Remove(draft.Name()) // the next attempt replaces it
		return err
	}
	syncFolder(filepath.Dir(path))
	return nil
}
