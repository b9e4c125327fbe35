package telemetry_test

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-lambda-go/lambdacontext"

	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/telemetry"
)

func TestLines(t *testing.T) {
	const about = `"msg":"m","task":"a\n\"b","requestId":"r-1"`
	directive := func(dimensions, name, unit string) string {
		return `{"Namespace":"N","Dimensions":[[` + dimensions + `]],"Metrics":[{"Name":"` + name + `","Unit":"` + unit + `"}]}`
	}
	const aws = `"_aws":{"Timestamp":946684800000,"CloudWatchMetrics":[`
	for name, c := range map[string]struct {
		namespace string
		level     slog.Level
		samples   []slog.Attr
		want      string
	}{
		"no sample":             {"N", slog.LevelInfo, nil, about + "}\n"},
		"no namespace":          {"", slog.LevelInfo, []slog.Attr{telemetry.NewTasks.Count(1)}, about + "}\n"},
		"debug":                 {"N", slog.LevelDebug, nil, ""},
		"debug with a sample":   {"N", slog.LevelDebug, []slog.Attr{telemetry.Parked.Count(0)}, about + `,"Parked":0,` + aws + directive("", "Parked", "Count") + "]}}\n"},
		"a clock that is ahead": {"N", slog.LevelInfo, []slog.Attr{telemetry.DeliveryLag.Time(-time.Second)}, about + `,"DeliveryLag":0,` + aws + directive("", "DeliveryLag", "Milliseconds") + "]}}\n"},
		"a dimension for one of two": {
			"N", slog.LevelInfo, []slog.Attr{telemetry.NewTasks.Count(1), telemetry.Refused(task.Unavailable)},
			about + `,"New":1,"Cause":"UNAVAILABLE","Refused":1,` + aws + directive("", "New", "Count") + "," + directive(`"Cause"`, "Refused", "Count") + "]}}\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var out strings.Builder
				ctx := lambdacontext.NewContext(t.Context(), &lambdacontext.LambdaContext{AwsRequestID: "r-1"})
				telemetry.NewLog(&out, c.namespace).With("task", "a\n\"b").LogAttrs(ctx, c.level, "m", c.samples...)
				if _, got, _ := strings.Cut(out.String(), `"level":"INFO",`); got != c.want {
					t.Errorf("got  %swant %s", &out, c.want)
				}
			})
		})
	}
}
