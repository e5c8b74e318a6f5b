package terminal

import (
	"os"

	"golang.org/x/sys/windows"
)

const keyboard = "CONIN$"

// takesColour switches escape sequences on, since an older console would print them.
func takesColour(file *os.File) bool {
	var mode uint32
	console := windows.Handle(file.Fd())
	return windows.GetConsoleMode(console, &mode) == nil && windows.SetConsoleMode(console, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}
