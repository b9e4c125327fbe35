package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// WriteProject makes the project. Its directory must be missing, or empty but for .git. Write replaces no file, and
// if it fails it removes what it made.
func WriteProject(repository fs.FS, p Project, source Source) error {
	files, err := render(repository, p, source)
	if err != nil {
		return err
	}
	if err := checkEmpty(p.Dir); err != nil {
		return err
	}
	return writeAll(p.Dir, files)
}

func checkEmpty(dir string) error {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return fmt.Errorf("%s exists and is not a directory: choose another name", dir)
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		if entry.Name() != ".git" {
			return fmt.Errorf("%s is not empty (it holds %q), so nothing was written: choose another name", dir, entry.Name())
		}
	}
	return nil
}

func writeAll(dir string, files map[string]string) error {
	var made madePaths
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := made.file(filepath.Join(dir, filepath.FromSlash(name)), files[name]); err != nil {
			for _, path := range slices.Backward(made) {
				err = errors.Join(err, os.Remove(path))
			}
			return err
		}
	}
	return nil
}

// madePaths lists the files and directories that did not exist before, oldest first.
type madePaths []string

func (m *madePaths) dir(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || path == filepath.Dir(path) {
		return err
	}
	if err := m.dir(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o777); err != nil {
		return err
	}
	*m = append(*m, path)
	return nil
}

func (m *madePaths) file(path, text string) error {
	if err := m.dir(filepath.Dir(path)); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	*m = append(*m, path)
	_, err = f.WriteString(text)
	return errors.Join(err, f.Close())
}
