//go:build !windows

package terminal

import "os"

const keyboard = "/dev/tty"

func takesColour(*os.File) bool { return true }
