package ddbregistry

import "fmt"

func (s *tasks) failed(action string, err error) error {
	return fmt.Errorf("%s in table %s: %w", action, s.table, err)
}
