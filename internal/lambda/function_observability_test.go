package lambda_test

import (
	"encoding/json"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/onceward/onceward/internal/testkit"
)

func template() *testkit.Template { return must(testkit.LoadTemplate("../../template.yaml", nil)) }

func namespace(t *testing.T) string {
	name := must(template().Function("WorkerFunction")).Environment["ONCEWARD_METRICS"]
	if name == "" {
		t.Fatal("the template sets no namespace for metrics")
	}
	return name
}

func TestWhatADeploymentTells(t *testing.T) {
	t.Parallel()
	s := tell(t, true)
	t.Run("no content", s.holdsNoContent)
	t.Run("lines name their task", s.linesNameTheirTask)
	t.Run("metrics count what happened", s.metricsCount)
	t.Run("the template and the docs name the emitted metrics", s.metricsAreThoseNamed)
	t.Run("context is passed on", s.contextIsPassedOn)
	t.Run("spans form one tree", s.spansFormOneTree)
}

func TestContextIsPassedOnWithoutAProvider(t *testing.T) {
	t.Parallel()
	tell(t, false).contextIsPassedOn(t)
}

func (s *story) holdsNoContent(t *testing.T) {
	for _, l := range s.lines {
		if strings.Contains(l.text, canary) {
			t.Errorf("content in the log: %s", l.text)
		}
	}
	for _, span := range s.spans.GetSpans() {
		if text := string(must(json.Marshal(span))); strings.Contains(text, canary) {
			t.Errorf("content in a span: %s", text)
		}
	}
}

func (s *story) linesNameTheirTask(t *testing.T) {
	manual := string(must(os.ReadFile("../../docs/runbook.md")))
	for _, l := range s.lines {
		if !strings.Contains(manual, "`"+l.Msg+"`") {
			t.Errorf("docs/runbook.md lacks the line %q", l.Msg)
		}
		switch {
		case l.Msg == "swept", l.Msg == "request" && l.State == "":
		case l.Caller != "local" || l.Task == "":
			t.Errorf("no caller or task: %s", l.text)
		// A refusal does not read the fence, and a failed wake-up may not have got so far.
		case l.Fence == 0 && l.Msg != "wake-up failed" && !strings.Contains(l.text, `"refused"`):
			t.Errorf("no fence: %s", l.text)
		}
	}
}

// samples returns each metric's values by task, and checks the format on the way.
func (s *story) samples(t *testing.T) map[string]map[string][]int64 {
	all, want := map[string]map[string][]int64{}, namespace(t)
	for _, l := range s.lines {
		var members map[string]json.RawMessage
		if err := json.Unmarshal([]byte(l.text), &members); err != nil {
			t.Fatal(err)
		}
		for _, d := range l.AWS.CloudWatchMetrics {
			name, dimensions := d.Metrics[0].Name, [][]string{{}}
			if name == "Refused" {
				dimensions = [][]string{{"Cause"}}
			}
			var value int64
			if d.Namespace != want || !cmp.Equal(d.Dimensions, dimensions) || json.Unmarshal(members[name], &value) != nil {
				t.Errorf("a bad namespace, dimension or value: %s", l.text)
			}
			if all[name] == nil {
				all[name] = map[string][]int64{}
			}
			all[name][l.Task] = append(all[name][l.Task], value)
		}
	}
	return all
}

func (s *story) metricsCount(t *testing.T) {
	samples := s.samples(t)
	for _, c := range []struct {
		metric, task string
		want         []int64
	}{
		{"New", "pay", []int64{1}}, {"Replayed", "pay", []int64{1}}, {"Refused", "pay", []int64{1}},
		{"New", "ask", []int64{1}}, {"Continued", "ask", []int64{1}}, {"Replayed", "ask", nil},
		{"FencedWrites", "slow", []int64{1}}, {"FencedWrites", "pay", nil}, {"FailedAttempts", "error", []int64{1, 1}},
		{"DeliveriesGivenUp", "unheard", []int64{1}}, {"Sweeps", "", []int64{1}},
	} {
		if got := samples[c.metric][c.task]; !slices.Equal(got, c.want) {
			t.Errorf("%s of task %q is %v, want %v", c.metric, c.task, got, c.want)
		}
	}
	// Three tasks gave up. The one that was canceled in the middle of its effect got the outcome, and is not parked.
	if got := samples["Parked"][""]; !slices.Equal(got, []int64{3}) {
		t.Errorf("Parked is %v, want 3", got)
	}
	if got := samples["OldestOverdue"][""]; len(got) != 1 || got[0] < 72*3600*1000 {
		t.Errorf("OldestOverdue is %v ms after three days without a sweep", got)
	}
}

func (s *story) metricsAreThoseNamed(t *testing.T) {
	emitted, template, ours := slices.Sorted(maps.Keys(s.samples(t))), template(), namespace(t)
	named := func(pattern, text string) (names []string) {
		for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			names = append(names, m[1])
		}
		slices.Sort(names)
		return slices.Compact(names)
	}
	body := must(testkit.Properties[struct{ DashboardBody string }](template, "Dashboard")).DashboardBody
	for where, names := range map[string][]string{
		"the dashboard":   named(regexp.QuoteMeta(ours)+`(?:", "|\\",Cause\} MetricName=\\")(\w+)`, body),
		"docs/runbook.md": named("(?m)^\\| `(\\w+)` \\| (?:Count|Milliseconds) ", string(must(os.ReadFile("../../docs/runbook.md")))),
	} {
		if diff := cmp.Diff(emitted, names); diff != "" {
			t.Errorf("the metrics in %s (-emitted +named):\n%s", where, diff)
		}
	}
	for _, id := range template.IDs("AWS::CloudWatch::Alarm") {
		alarm := must(testkit.Properties[struct {
			Namespace, MetricName string
			Dimensions            []struct{ Name string }
		}](template, id))
		if !strings.HasPrefix(alarm.Namespace, "AWS/") && (alarm.Namespace != ours || alarm.Dimensions != nil || !slices.Contains(emitted, alarm.MetricName)) {
			t.Errorf("%s watches %+v, which nothing emits", id, alarm)
		}
	}
}

func (s *story) contextIsPassedOn(t *testing.T) {
	for _, mode := range []string{"pay", "ask", "child"} {
		if got := s.contexts[mode]; got.TraceID().String() != traceID || got.TraceState().String() != traceState {
			t.Errorf("the effect of %s ran in trace %s with state %q", mode, got.TraceID(), got.TraceState())
		}
	}
	for to, path := range map[string]string{"the receiver": "/hook", "the peer": "/"} {
		if len(s.headers[path]) == 0 {
			t.Errorf("%s got no request", to)
		}
		for _, h := range s.headers[path] {
			if !strings.HasPrefix(h.Get("Traceparent"), "00-"+traceID) || h.Get("Tracestate") != traceState {
				t.Errorf("%s got traceparent %q and tracestate %q", to, h.Get("Traceparent"), h.Get("Tracestate"))
			}
		}
	}
	for _, l := range s.lines {
		if l.Task == "pay" && l.TraceID != traceID {
			t.Errorf("no trace ID: %s", l.text)
		}
	}
}

func (s *story) spansFormOneTree(t *testing.T) {
	byID := map[string]tracetest.SpanStub{}
	for _, span := range s.spans.GetSpans() {
		byID[span.SpanContext.SpanID().String()] = span
	}
	path := func(id string) (names string) {
		for id != callersSpan {
			span, ok := byID[id]
			if !ok {
				return "missing" + names
			}
			id, names = span.Parent.SpanID().String(), " "+strings.TrimPrefix(span.Name, "onceward.")+names
		}
		return "caller" + names
	}
	for id, want := range map[string]string{
		s.contexts["pay"].SpanID().String():                             "caller request run step",
		s.contexts["child"].SpanID().String():                           "caller request run step run step",
		strings.Split(s.headers["/hook"][0].Get("Traceparent"), "-")[2]: "caller request webhook",
	} {
		if got := path(id); got != want {
			t.Errorf("got the spans %q, want %q", got, want)
		}
	}
	attributes := byID[s.contexts["pay"].SpanID().String()].Attributes
	for _, want := range []attribute.KeyValue{
		attribute.String("onceward.task", "pay"), attribute.String("onceward.caller", "local"), attribute.Int64("onceward.fence", 1),
		attribute.String("onceward.role", "guarded"), attribute.String("onceward.outcome", "ok"),
	} {
		if !slices.Contains(attributes, want) {
			t.Errorf("the step's span lacks %s=%s", want.Key, want.Value.String())
		}
	}
}
