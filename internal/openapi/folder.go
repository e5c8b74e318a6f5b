package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

const mostParts = 10_000

// folder reads the other files of a document, none of which may be outside the folder of the main one.
type folder struct {
	dir, main string
	parts     map[string]part
	// stamps say what each part's file was like before it was read.
	stamps map[string]string
	size   int
}

type part struct {
	root wire.JSON
	err  error
}

func folderOf(file string) *folder {
	return &folder{dir: filepath.Dir(file), main: filepath.Base(file), parts: map[string]part{}, stamps: map[string]string{}}
}

// nameOf gives the file that the part of a $ref before its # names, or "" for the main one.
func (f *folder) nameOf(address string) (string, error) {
	if address == "" {
		return "", nil
	} else if f == nil {
		return "", errors.New("is outside the document, and is never fetched; bundle the document into one file")
	}
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "" || u.Host != "" || !filepath.IsLocal(u.Path) {
		return "", errors.New("is outside the document's folder, and is never read; move the file there")
	} else if name := path.Clean(u.Path); name != f.main {
		return name, nil
	}
	return "", nil
}

func (f *folder) part(name string) (wire.JSON, error) {
	p, known := f.parts[name]
	if !known {
		if len(f.parts) >= mostParts || f.size > largestDocument {
			return "", fmt.Errorf("the document has more than %d files or %d MiB", mostParts, largestDocument>>20)
		}
		f.stamps[strings.Clone(name)] = stamp(filepath.Join(f.dir, name))
		p.root, p.err = f.read(name)
		f.parts[name] = p
	}
	return p.root, p.err
}

// reference finds a $ref in compact JSON.
var reference = regexp.MustCompile(`[{,]"\$ref":"(?:[^"\\]|\\.)*"`)

// read writes the file's $refs as the main one would, so that a value means the same wherever it is used.
func (f *folder) read(name string) (wire.JSON, error) {
	if !slices.Contains([]string{".json", ".yaml", ".yml"}, strings.ToLower(path.Ext(name))) {
		return "", errors.New("its name must end in .json, .yaml or .yml")
	}
	root, err := os.OpenRoot(f.dir)
	if err != nil {
		return "", err
	}
	defer root.Close()
	// Opening a pipe would wait for a writer.
	if info, err := root.Stat(name); err == nil && !info.Mode().IsRegular() {
		return "", errors.New("it is not a regular file")
	}
	file, err := root.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return "", errors.New("no such file")
	} else if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := readDocument(file)
	if f.size += len(text); err != nil {
		return "", err
	}
	value, err := parseValue(text)
	f.size += max(0, len(value)-len(text)) // aliases expand
	own := (&url.URL{Path: name}).EscapedPath()
	return wire.JSON(reference.ReplaceAllStringFunc(string(value), func(member string) string {
		key, ref, _ := strings.Cut(member, ":")
		address, pointer, _ := strings.Cut(wire.JSON(ref).Text(), "#")
		if strings.Contains(address, ":") || path.IsAbs(address) {
			return member
		}
		address = path.Join(path.Dir(own), cmp.Or(address, path.Base(own)))
		return key + ":" + string(wire.Quote(strings.TrimSuffix(address+"#"+pointer, "#")))
	})), err
}

func stamp(file string) string {
	info, err := os.Stat(file)
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano())
}

// edited reports whether a part has changed, come or gone since it was asked for.
func (f *folder) edited() bool {
	for name, former := range f.stamps {
		if stamp(filepath.Join(f.dir, name)) != former {
			return true
		}
	}
	return false
}
