package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/pflag"
	"github.com/spf13/viper"
)

// ErrNotFound means that no file was named and none is in the usual places.
var ErrNotFound = errors.New("no configuration file")

// Options says where a configuration comes from.
type Options struct {
	// File is the file to read. It wins over --config and PATCHBAY_CONFIG.
	File string
	// Flags may hold "config", "data-dir" and "listen". Those that were given win over everything else.
	Flags *pflag.FlagSet
	// SkipWorkingDir leaves ./patchbay.yaml out of the search.
	SkipWorkingDir bool
	// NoFile reads no file: only flags, PATCHBAY_* variables and defaults count.
	NoFile bool
	// Drafts stand in for files that are not written yet, by their absolute paths.
	Drafts map[string][]byte
}

// Load reads and checks the configuration. Its error has a line for each
// mistake. The same files, flags and environment give an equal Config.
func Load(options Options) (*Config, error) {
	r, err := newReader(options)
	if err != nil {
		return nil, err
	}
	return r.load()
}

func (r *reader) load() (*Config, error) {
	// Settings come before servers, whose defaults depend on them.
	r.readFields(r.root, r.rootFields(), r.readHostRootKey)
	for _, s := range settings {
		r.readSetting(s)
	}
	r.checkDataDir()
	r.checkExposure()
	r.checkTLS()
	r.checkCluster()
	r.readServers()
	r.checkViews()
	if err := r.err(); err != nil {
		return nil, err
	}
	slices.Sort(r.config.Secrets)
	r.config.Secrets = slices.Compact(r.config.Secrets)
	return r.config, nil
}

// DataDir returns the folder that Load would put in Config.DataDir. It needs no
// file, and of a file it checks only the syntax and data_dir.
func DataDir(options Options) (string, error) {
	layers, err := newLayers(options.Flags)
	if err != nil {
		return "", err
	}
	options.NoFile = options.NoFile || layers.IsSet(dataDirSetting.key)
	c, err := loadSome(options, dataDirSetting)
	if err != nil {
		return "", err
	}
	return c.DataDir, nil
}

// AuditDir returns the audit trail's folder in a data folder.
func AuditDir(dataDir string) string { return filepath.Join(dataDir, "audit") }

// LoadState is Load for a command that starts no server. It reads DataDir, StoreURL and Cluster.Keys, and needs no file.
func LoadState(options Options) (*Config, error) {
	return loadSome(options, dataDirSetting, storeSetting, keysSetting)
}

func loadSome(options Options, some ...setting) (*Config, error) {
	r, err := newOptionalReader(options)
	if err != nil {
		return nil, err
	}
	for _, s := range some {
		r.readSetting(s)
	}
	r.checkDataDir()
	return r.config, r.err()
}

// reader is the state of one load.
type reader struct {
	config *Config
	root   *node
	layers *viper.Viper
	flags  *pflag.FlagSet

	// strict is set for YAML, which no host writes, so every key must be ours.
	strict bool
	// workingDir is the process's folder, and base the start of the file's relative paths.
	workingDir, base string
	// cwd is the folder of a server that names none; it is empty for workingDir.
	cwd string

	serverMaps []*node
	mistakes   []mistake
	// personal is set while values are read that may hold ${user.…}.
	personal bool
	// visit, if set, is shown the keys that each mapping may hold. The schema is held against those.
	visit func(*node, []field)
	// found is the entry that a survey is reading, and nil in a load.
	found  *Found
	drafts map[string][]byte
}

func newReader(options Options) (*reader, error) {
	layers, err := newLayers(options.Flags)
	if err != nil {
		return nil, err
	}
	workingDir, err := os.Getwd()
	if err != nil {
		return nil, fmt.Errorf("the working folder cannot be found: %w; start in another", err)
	}
	r := &reader{
		config: defaults(), root: &node{kind: mapping}, layers: layers, flags: options.Flags,
		workingDir: workingDir, base: workingDir, drafts: options.Drafts,
	}
	if options.NoFile {
		return r, nil
	}
	path := options.File
	if path == "" {
		path = layers.GetString("config")
	}
	if path == "" {
		if path, err = find(options.SkipWorkingDir); err != nil {
			return nil, err
		}
	}
	r.config.Path = resolve(workingDir, path)
	if r.root = r.parseFile(); r.root == nil {
		return nil, r.err()
	}
	r.base = baseFolder(r.config.Path)
	if r.strict || !userWide(r.config.Path) {
		r.cwd = r.base
	}
	return r, nil
}

// newOptionalReader is newReader for what can do without a file.
func newOptionalReader(options Options) (*reader, error) {
	r, err := newReader(options)
	if errors.Is(err, ErrNotFound) {
		options.NoFile = true
		return newReader(options)
	}
	return r, err
}
