// Command bench measures what a tool call costs through Patchbay, beside a
// plain reverse proxy and a direct connection. It owns the load, the server
// behind the proxies and the report; docs/performance.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
)

// A command gets the arguments that follow its name.
type command func(ctx context.Context, args []string, out io.Writer) error

// commands holds compare, the default, and the roles in which it starts this program again.
var commands = map[string]command{
	"compare":   compare,
	"soak":      soak,
	"backend":   runBackend,
	subjectRole: runSubject,
}

// errUsage marks a wrong call.
var errUsage = errors.New("wrong call")

func main() {
	name, args := "compare", os.Args[1:]
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		name, args = args[0], args[1:]
	}
	err := fmt.Errorf("%w: there is no command %q; try -h", errUsage, name)
	if run, ok := commands[name]; ok {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		err = run(ctx, args, os.Stdout)
		stop()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		if errors.Is(err, errUsage) {
			os.Exit(2)
		}
		os.Exit(1)
	}
}

// parseFlags is for a set that exits on a bad flag. It refuses anything left over.
func parseFlags(flags *flag.FlagSet, args []string) error {
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("%w: %q is not a flag; try -h", errUsage, flags.Arg(0))
	}
	return nil
}
