//go:build unix

package storetest

import (
	"os"
	"os/exec"
	"syscall"
)

// unprivileged has a command of root's run as nobody, and gives that user the folder.
func unprivileged(cmd *exec.Cmd, dir string) error {
	const nobody = 65534
	if os.Geteuid() != 0 {
		return nil
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	return os.Chown(dir, nobody, nobody)
}
