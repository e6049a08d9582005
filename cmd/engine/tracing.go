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
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/tracing"
)

// tracers returns the tracer that the standard OTEL_ variables ask for, if any.
// Unlike the SDK's default, nothing is sent unless one of them is set.
func tracers(logger *zap.Logger) ([]ops.Observer, error) {
	if strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || !wantsOTLP(logger) {
		return nil, nil
	}
	protocol := cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"), os.Getenv("OTEL_EXPORTER_OTLP_PROTOCOL"))
	if strings.EqualFold(protocol, "grpc") {
		return nil, refusal.WrongCall("traces are sent over HTTP, not grpc; " +
			"set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf, and use the collector's HTTP port (4318)")
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { logger.Warn("traces were not sent", zap.Error(err)) }))
	otlp, err := otlptracehttp.New(context.Background())
	if err != nil {
		return nil, err
	}
	return []ops.Observer{tracing.New(otlp)}, nil
}

// wantsOTLP reads OTEL_TRACES_EXPORTER as its specification says: a list of names in
// any case, of which an unknown one gets a warning.
func wantsOTLP(logger *zap.Logger) (wanted bool) {
	exporters := strings.TrimSpace(os.Getenv("OTEL_TRACES_EXPORTER"))
	if exporters == "" {
		return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"), os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT")) != ""
	}
	for name := range strings.SplitSeq(exporters, ",") {
		switch strings.ToLower(strings.TrimSpace(name)) {
		case "otlp":
			wanted = true
		case "none", "":
		default:
			logger.Warn("an exporter in OTEL_TRACES_EXPORTER is ignored; it may be otlp or none",
				zap.String("exporter", name))
		}
	}
	return wanted
}
