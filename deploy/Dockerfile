# From the repository's root:
#
#   docker build -f deploy/Dockerfile -t foldgraph .
#   docker run -p 127.0.0.1:2024:2024 -v foldgraph:/data foldgraph
#
# It prints the token of its HTTP API. Add the programs that your command nodes run.

FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -o /out/ ./cmd/engine ./cmd/replay

FROM alpine:3
RUN adduser -D -u 10001 foldgraph && install -d -o foldgraph -m 700 /data
COPY --from=build /out/ /usr/local/bin/
USER 10001
WORKDIR /data
ENV FOLDGRAPH_DATA=/data/store
VOLUME /data
EXPOSE 2024
HEALTHCHECK CMD ["wget", "-q", "-O", "/dev/null", "http://127.0.0.1:2024/readyz"]
CMD ["engine", "serve", "--http", "0.0.0.0:2024"]
