// Package calls connects to Headrace, and repeats calls while it is away.
package calls

import (
	"context"
	secure "crypto/rand"
	"encoding/hex"
	"math"
	"math/rand"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"
)

// Connect reads the same variables as the Python SDK. The service is INTAKE or SCHEDULER.
func Connect(service string) (*grpc.ClientConn, error) {
	address := "127.0.0.1:7440"
	for _, name := range []string{"HEADRACE_ADDRESS", "HEADRACE_" + service + "_ADDRESS"} {
		if value := os.Getenv(name); value != "" {
			address = value
		}
	}
	// WithInsecure and Dial have newer names, which Debian 12's gRPC lacks.
	security := grpc.WithInsecure()
	if file := os.Getenv("HEADRACE_TLS_CA"); file != "" {
		trust, err := credentials.NewClientTLSFromFile(file, "")
		if err != nil {
			return nil, err
		}
		security = grpc.WithTransportCredentials(trust)
	} else if os.Getenv("HEADRACE_TLS") == "true" {
		security = grpc.WithTransportCredentials(credentials.NewTLS(nil))
	}
	// By default gRPC waits up to two minutes between tries, which is longer than a lease.
	soon := backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second}
	return grpc.Dial(address, security,
		grpc.WithPerRPCCredentials(token(os.Getenv("HEADRACE_TOKEN"))),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: soon, MinConnectTimeout: 10 * time.Second}),
		// Without pings, a connection that died silently would hang its calls.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 10 * time.Second}),
		// A body can be larger than the default of 4 MiB.
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
	)
}

type token string

func (t token) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	if t == "" {
		return nil, nil
	}
	return map[string]string{"authorization": "Bearer " + string(t)}, nil
}

func (token) RequireTransportSecurity() bool { return false }

// Refused reports whether sending the same again would get the same error.
func Refused(err error) bool {
	switch status.Code(err) {
	case codes.InvalidArgument, codes.NotFound, codes.FailedPrecondition,
		codes.PermissionDenied, codes.Unauthenticated, codes.Unimplemented:
		return true
	}
	return false
}

// Retry tries a unary call for about a minute. The request must be safe to repeat.
func Retry[Request, Response any](
	ctx context.Context,
	call func(context.Context, Request, ...grpc.CallOption) (Response, error),
	request Request,
) (Response, error) {
	for tries := 1; ; tries++ {
		response, err := call(ctx, request)
		if err == nil || Refused(err) || ctx.Err() != nil || tries == 120 {
			return response, err
		}
		time.Sleep(time.Duration(250+rand.Intn(500)) * time.Millisecond)
	}
}

// NewID makes a key, a request id or a worker's name.
func NewID() string {
	id := make([]byte, 16)
	if _, err := secure.Read(id); err != nil {
		panic(err)
	}
	return hex.EncodeToString(id)
}
