package tools

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

const chromiumEnv = "ONCEWARD_CHROMIUM"

var browsers = []string{"chromium", "chromium-browser", "google-chrome", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"}

// provideChromium names a browser in the environment. Conda-forge has no Chromium, so a missing one comes from Debian.
func provideChromium(ctx context.Context) error {
	if os.Getenv(chromiumEnv) != "" {
		return nil
	}
	for _, name := range browsers {
		if path, err := exec.LookPath(name); err == nil {
			return os.Setenv(chromiumEnv, path)
		}
	}
	dir, err := cached(ctx, "chromium", func(dir string) error { return unpackChromium(ctx, dir) })
	if err != nil {
		return fmt.Errorf("install Chromium, which works only on Debian: %w\nInstall Chromium or Chrome yourself, or set %s to its path", err, chromiumEnv)
	}
	return os.Setenv(chromiumEnv, filepath.Join(dir, "chromium"))
}

// These run Chromium with the libraries and fonts that were unpacked beside it.
const (
	launcher = `#!/bin/sh
root=${0%/*}
for lib in "$root"/usr/lib/*-linux-gnu "$root"/lib/*-linux-gnu; do
	LD_LIBRARY_PATH=$lib:$lib/pulseaudio${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
done
export LD_LIBRARY_PATH FONTCONFIG_FILE="$root/fonts.conf"
exec "$root/usr/lib/chromium/chromium" "$@"
`
	fonts = `<fontconfig><dir prefix="relative">usr/share/fonts</dir><cachedir prefix="xdg">fontconfig</cachedir></fontconfig>`
)

// unpackChromium has apt download Chromium and the libraries that the machine lacks, and unpacks them into dir.
// Apt gets lists and a cache of its own there, so it changes nothing else.
func unpackChromium(ctx context.Context, dir string) error {
	apt := filepath.Join(dir, "apt")
	defer os.RemoveAll(apt)
	if err := errors.Join(os.MkdirAll(apt+"/lists/partial", 0o755), os.MkdirAll(apt+"/archives/partial", 0o755)); err != nil {
		return err
	}
	system := func(name string, args ...string) error {
		cmd := exec.CommandContext(ctx, "/usr/bin/"+name, args...)
		cmd.Env = append(os.Environ(), "PATH=/usr/sbin:/usr/bin:/sbin:/bin")
		return quietly(cmd)
	}
	options := []string{"-qq", "-o", "Dir::State::Lists=" + apt + "/lists", "-o", "Dir::Cache=" + apt, "-o", "Debug::NoLocking=true"}
	// A source that cannot be reached fails the update, and matters only if the download then fails.
	updateErr := system("apt-get", slices.Concat(options, []string{"update"})...)
	get := []string{"install", "--download-only", "--reinstall", "--no-install-recommends", "chromium", "chromium-common", "fonts-liberation"}
	if err := system("apt-get", slices.Concat(options, get)...); err != nil {
		return errors.Join(updateErr, err)
	}
	archives, err := os.ReadDir(apt + "/archives")
	if err != nil {
		return err
	}
	for _, archive := range archives {
		if filepath.Ext(archive.Name()) == ".deb" {
			if err := system("dpkg-deb", "--extract", filepath.Join(apt, "archives", archive.Name()), dir); err != nil {
				return err
			}
		}
	}
	path := filepath.Join(dir, "chromium")
	if err := errors.Join(os.WriteFile(path, []byte(launcher), 0o755), os.WriteFile(filepath.Join(dir, "fonts.conf"), []byte(fonts), 0o644)); err != nil {
		return err
	}
	return quietly(exec.CommandContext(ctx, path, "--version"))
}
