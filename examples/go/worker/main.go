// A worker that defines one workflow, and runs one step of another that Python defines.
package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"example.com/parcels/calls"
	pb "example.com/parcels/gen/headrace/v1"
	"example.com/parcels/protocol"
)

type order struct {
	Items   []string `json:"items"`
	Seconds float64  `json:"seconds"`
}

// reserve stands for a call to a service that is down at first.
func reserve(ctx context.Context, in protocol.Inputs) (*pb.Report, error) {
	if in.Task.Attempt == 1 {
		return nil, errors.New("the warehouse did not answer")
	}
	var order order
	if err := in.Body(ctx, &order); err != nil {
		return nil, err
	}
	return protocol.Output(order.Items)
}

// approve is entered twice. A real one would send Task.ResumeUrl to someone before it pauses.
func approve(ctx context.Context, in protocol.Inputs) (*pb.Report, error) {
	if in.Task.Resumed == nil {
		return &pb.Report{Result: &pb.Report_Pause{Pause: &pb.Pause{ExpiresIn: durationpb.New(time.Hour)}}}, nil
	}
	var answer struct{ By string }
	if err := in.Resumed(ctx, &answer); err != nil {
		return nil, err
	}
	return protocol.Output(answer.By)
}

// pack stands for slow work, which stops if the task is taken away.
func pack(ctx context.Context, in protocol.Inputs) (*pb.Report, error) {
	var order order
	var items []string
	var approver string
	if err := in.Body(ctx, &order); err != nil {
		return nil, err
	}
	if err := in.Output(ctx, "reserve", &items); err != nil {
		return nil, err
	}
	if err := in.Output(ctx, "approve", &approver); err != nil {
		return nil, err
	}
	log.Println("packing", in.Task.ExecutionId)
	select {
	case <-ctx.Done():
		log.Println("stopped", in.Task.ExecutionId)
		return nil, ctx.Err()
	case <-time.After(time.Duration(order.Seconds * float64(time.Second))):
		log.Println("packed", in.Task.ExecutionId)
		return protocol.Output(map[string]any{"approved_by": approver, "packed": len(items)})
	}
}

func checksum(ctx context.Context, in protocol.Inputs) (*pb.Report, error) {
	var text string
	if err := in.Output(ctx, "write", &text); err != nil {
		return nil, err
	}
	return protocol.Output(fmt.Sprintf("%x", sha256.Sum256([]byte(text))))
}

func node(step *pb.Step) *pb.Node { return &pb.Node{Kind: &pb.Node_Step{Step: step}} }

var parcels = protocol.Served{
	Offer: &pb.Offer{Deployment: "parcels-go", Workflow: &pb.Workflow{Nodes: []*pb.Node{
		node(&pb.Step{
			Name:  "reserve",
			Retry: &pb.RetryPolicy{Attempts: proto.Uint32(3), Delay: durationpb.New(200 * time.Millisecond)},
		}),
		node(&pb.Step{Name: "approve"}),
		node(&pb.Step{Name: "pack"}),
	}}},
	Steps: map[string]protocol.Step{"reserve": reserve, "approve": approve, "pack": pack},
}

// examples/labels.py defines this one.
var labels = protocol.Served{
	Offer: &pb.Offer{Deployment: "labels", Steps: []string{"checksum"}},
	Steps: map[string]protocol.Step{"checksum": checksum},
}

func main() {
	connection, err := calls.Connect("SCHEDULER")
	if err != nil {
		log.Fatal(err)
	}
	worker := protocol.NewWorker(pb.NewWorkerServiceClient(connection), 10, parcels, labels)
	signalled, stopListening := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	go func() { log.Fatal(worker.Run()) }()
	<-signalled.Done()
	// A second signal now ends the process at once.
	stopListening()
	worker.Drain()
}
