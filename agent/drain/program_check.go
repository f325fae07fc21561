package drain

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// Check says why the program could not be started now, without starting it.
func (p Program) Check() error {
	path, err := p.path()
	if err != nil {
		return err
	}
	head, size, err := executableHead(path)
	if err != nil {
		return err
	}
	first, _, _ := strings.Cut(head, "\n")
	interpreter := strings.Fields(strings.TrimPrefix(first, "#!"))
	switch {
	case strings.HasPrefix(first, "\ufeff#!"):
		return fmt.Errorf("%s begins with a byte order mark: save it without one", path)
	case strings.HasPrefix(first, "#!") && strings.HasSuffix(first, "\r"):
		return fmt.Errorf("%s has CRLF line endings: save it with LF", path)
	case strings.HasPrefix(head, elf.ELFMAG):
		return checkBinary(path, head, size)
	case !strings.HasPrefix(first, "#!") || len(interpreter) == 0:
		return fmt.Errorf("%s is not a program: give it a first line such as #!/bin/sh", path)
	case len(interpreter) == 2 && filepath.Base(interpreter[0]) == "env" && !strings.HasPrefix(interpreter[1], "-"):
		interpreter = interpreter[1:]
	}
	if _, err := exec.LookPath(interpreter[0]); err != nil {
		return fmt.Errorf("%s lacks its interpreter: %w", path, err)
	}
	return nil
}

// checkBinary finds one that was built for another processor, or was not copied whole.
func checkBinary(path, head string, size int64) error {
	if len(head) > elf.EI_CLASS && elf.Class(head[elf.EI_CLASS]) == elf.ELFCLASS32 {
		return nil // a 64-bit kernel may well run it
	}
	var header elf.Header64
	err := binary.Read(strings.NewReader(head), binary.LittleEndian, &header)
	ends := max(header.Shoff+uint64(header.Shnum)*uint64(header.Shentsize), header.Phoff+uint64(header.Phnum)*uint64(header.Phentsize))
	own := map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}[runtime.GOARCH]
	switch built := elf.Machine(header.Machine); {
	case err != nil || ends > uint64(size):
		return fmt.Errorf("%s is cut short: copy it again", path)
	case built != own:
		return fmt.Errorf("%s is built for %s, and this host is %s", path, built, runtime.GOARCH)
	}
	return nil
}

// executableHead returns as much of a file as the kernel reads to start it.
func executableHead(path string) (head string, size int64, _ error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", 0, err
	}
	if _, err := exec.LookPath(path); err != nil || !info.Mode().IsRegular() {
		return "", 0, fmt.Errorf("%s is not a file that the daemon's user may execute", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", 0, err
	}
	content, err := io.ReadAll(io.LimitReader(file, 256))
	return string(content), info.Size(), errors.Join(err, file.Close())
}
