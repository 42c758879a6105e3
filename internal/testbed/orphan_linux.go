package testbed

import "syscall"

// endWithParent keeps a server from outliving a test that was killed.
func endWithParent(attributes *syscall.SysProcAttr, signal syscall.Signal) {
	attributes.Pdeathsig = signal
}
