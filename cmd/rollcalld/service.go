package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"

	"github.com/kardianos/service"

	"rollcall/internal/text"
	"rollcall/systemd"
)

const (
	serviceUsage = "usage: rollcalld service install | uninstall | start | stop | status"
	// exitStopped is what systemctl status gives for a service that is not running.
	exitStopped = 3

	installedUnit = "/etc/systemd/system/rollcalld.service"
	packagedUnit  = "/usr/lib/systemd/system/rollcalld.service"
)

var errStopped = errors.New("the service is stopped")

// manageService is `rollcalld service`, for hosts that have the tarball.
func manageService(args []string, stdout, stderr io.Writer) int {
	var act func(service.Service) error
	if len(args) == 1 {
		switch args[0] {
		case "install":
			act = installService
		case "uninstall":
			act = uninstallService
		case "start":
			act = service.Service.Start
		case "stop":
			act = service.Service.Stop
		case "status":
			act = func(s service.Service) error { return serviceStatus(s, stdout) }
		case "-h", "--help":
			fmt.Fprintln(stdout, serviceUsage)
			return exitOK
		}
	}
	if act == nil {
		return refuse(stderr, errors.New(serviceUsage))
	}
	s, err := openService()
	if err == nil && args[0] != "status" && os.Geteuid() != 0 {
		err = errors.New("only root may do that")
	}
	if err == nil {
		err = act(s)
	}
	if err == nil {
		return exitOK
	}
	fmt.Fprintf(stderr, "rollcalld: service %s: %s\n", args[0], text.Line(err.Error()))
	if errors.Is(err, errStopped) {
		return exitStopped
	}
	return exitFailed
}

func openService() (service.Service, error) {
	if service.Platform() != "linux-systemd" {
		return nil, errors.New("this host does not run systemd")
	}
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	unit, err := systemd.Unit(program)
	if err != nil {
		return nil, err
	}
	return service.New(nil, &service.Config{Name: "rollcalld", Option: service.KeyValue{"SystemdScript": unit}})
}

// installService replaces a unit that it installed before, so that it can upgrade.
func installService(s service.Service) error {
	if exists(packagedUnit) {
		return errors.New("the rollcall package has installed the service already")
	}
	if said, err := exec.CommandContext(context.Background(), "/bin/sh", "-c", systemd.AccountScript).CombinedOutput(); err != nil {
		return fmt.Errorf("make the user and folders: %w: %s", err, said)
	}
	if err := os.Remove(installedUnit); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return s.Install()
}

func uninstallService(s service.Service) error {
	if !exists(installedUnit) {
		return errors.New("`rollcalld service install` has installed nothing; remove a package with its package manager")
	}
	if err := s.Stop(); err != nil {
		return err
	}
	return s.Uninstall()
}

func serviceStatus(s service.Service, stdout io.Writer) error {
	status, err := s.Status()
	if err != nil {
		return err
	}
	if status != service.StatusRunning {
		return errStopped
	}
	_, err = fmt.Fprintln(stdout, "running")
	return err
}
