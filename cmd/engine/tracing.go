package main

import (
	"cmp"
	"context"
	"os"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/internal/tracing"
)

// tracers returns the tracer that the standard OTEL_ variables ask for, if any.
// Unlike the SDK's default, nothing is sent unless one of them is set.
func tracers(logger *zap.Logger) ([]service.Observer, error) {
	exporter := os.Getenv("OTEL_TRACES_EXPORTER")
	endpoint := cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"), os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT"))
	protocol := cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"), os.Getenv("OTEL_EXPORTER_OTLP_PROTOCOL"))
	switch {
	case exporter == "none" || exporter+endpoint == "" || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true"):
		return nil, nil
	case exporter != "" && exporter != "otlp":
		return nil, refusal.WrongCall("OTEL_TRACES_EXPORTER is %q; it may be otlp or none", exporter)
	case protocol == "grpc":
		return nil, refusal.WrongCall("traces are sent over HTTP, not grpc; set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf, and use the collector's HTTP port (4318)")
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { logger.Warn("traces were not sent", zap.Error(err)) }))
	otlp, err := otlptracehttp.New(context.Background())
	if err != nil {
		return nil, err
	}
	return []service.Observer{tracing.New(otlp)}, nil
}
