package bench

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// row is one line of the table.
type row struct {
	measure  string
	value    figure
	against  string // what the baseline is
	baseline figure // zero if there is none; else in the value's unit
	target   target // for the ratio of value to baseline, or without a baseline for the value; zero if there is none
}

type figure struct {
	amount float64
	unit   string
}

func millis(d time.Duration) figure { return figure{d.Seconds() * 1000, "ms"} }

func (f figure) String() string {
	if f.amount >= 100 {
		return fmt.Sprintf("%.0f %s", f.amount, f.unit)
	}
	return fmt.Sprintf("%.3g %s", f.amount, f.unit)
}

type target struct {
	sign  string
	bound float64
}

func atMost(bound float64) target  { return target{"≤", bound} }
func atLeast(bound float64) target { return target{"≥", bound} }
func exactly(bound float64) target { return target{"=", bound} }

func (t target) metBy(x float64) bool {
	return x == t.bound || t.sign == "≤" && x < t.bound || t.sign == "≥" && x > t.bound
}

var rows []row

// report adds a row to the table. When a benchmark runs again, its last row for a measure and baseline stands.
func report(b *testing.B, r row) {
	b.Helper()
	if r.baseline != (figure{}) && r.baseline.unit != r.value.unit {
		b.Fatalf("%s: the value is in %s and the baseline in %s", r.measure, r.value.unit, r.baseline.unit)
	}
	b.ReportMetric(0, "ns/op")
	b.Log(strings.Join(r.cells(), " | "))
	rows = append(slices.DeleteFunc(rows, func(old row) bool { return old.measure == r.measure && old.against == r.against }), r)
}

func (r row) cells() []string {
	judged, suffix := r.value.amount, " "+r.value.unit
	var baseline, ratio, goal, met string
	if r.baseline != (figure{}) {
		judged, suffix = r.value.amount/r.baseline.amount, "×"
		baseline, ratio = r.baseline.String()+", "+r.against, fmt.Sprintf("%.2f×", judged)
	}
	if r.target != (target{}) {
		goal, met = r.target.sign+" "+strconv.FormatFloat(r.target.bound, 'f', -1, 64)+suffix, "**no**"
		if r.target.metBy(judged) {
			met = "yes"
		}
	}
	return []string{r.measure, r.value.String(), baseline, ratio, goal, met}
}

func table(rows []row) string {
	text := "| Measure | Value | Baseline | Ratio | Target | Met |\n|---|---|---|---|---|---|\n"
	for _, r := range rows {
		text += "| " + strings.Join(strings.Fields(strings.Join(r.cells(), " | ")), " ") + " |\n"
	}
	return text
}

func hardware() string {
	var model, memory string
	if found := lookUp("/proc/cpuinfo", `model name\s*: (.+)`); found != "" {
		model = " of " + found
	}
	if kb, err := strconv.Atoi(lookUp("/proc/meminfo", `MemTotal:\s*(\d+) kB`)); err == nil {
		memory = fmt.Sprintf(", %.0f GiB of memory", float64(kb)/(1<<20))
	}
	return fmt.Sprintf("Measured on %d cores%s%s, %s/%s, %s.", runtime.NumCPU(), model, memory, runtime.GOOS, runtime.GOARCH, runtime.Version())
}

// lookUp returns the pattern's group from a file that only Linux has.
func lookUp(file, pattern string) string {
	text, _ := os.ReadFile(file)
	if match := regexp.MustCompile(pattern).FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return ""
}

func TestRowsAreJudgedByRatioOrValue(t *testing.T) {
	ms := func(n float64) figure { return figure{n, "ms"} }
	for want, r := range map[string]row{
		"2.5 ms|2 ms, put|1.25×|≤ 1.25×|yes":    {value: ms(2.5), against: "put", baseline: ms(2), target: atMost(1.25)},
		"2.6 ms|2 ms, put|1.30×|≤ 1.25×|**no**": {value: ms(2.6), against: "put", baseline: ms(2), target: atMost(1.25)},
		"1234 ms|||≥ 5 ms|yes":                  {value: ms(1234), target: atLeast(5)},
		"1 ms|||= 2 ms|**no**":                  {value: ms(1), target: exactly(2)},
		"1 ms||||":                              {value: ms(1)},
	} {
		if got := strings.Join(r.cells()[1:], "|"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
