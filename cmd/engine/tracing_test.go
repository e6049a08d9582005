package main

import (
	"io"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
)

func TestTracesExporterIsReadAsTheSpecificationSays(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:0") // no span is made, so nothing is sent
	for value, want := range map[string]struct{ tracers, warnings int }{
		"": {1, 0}, "OTLP": {1, 0}, "none": {0, 0}, "NONE": {0, 0}, "console": {0, 1}, "console, otlp": {1, 1},
	} {
		t.Setenv("OTEL_TRACES_EXPORTER", value)
		core, logged := observer.New(zap.WarnLevel)
		made, err := tracers(zap.New(core))
		if err != nil || len(made) != want.tracers || logged.Len() != want.warnings {
			t.Errorf("%q gave %d tracers, %d warnings and %v", value, len(made), logged.Len(), err)
		}
		for _, tracer := range made {
			_ = tracer.(io.Closer).Close()
		}
	}
}
