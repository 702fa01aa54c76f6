// Package protocol is the worker's side of docs/worker-protocol.md.
// It knows no step, so it can be copied as it is.
package protocol

import (
	"context"
	"log"
	"math/rand"
	"sync"
	"time"

	"example.com/parcels/calls"
	pb "example.com/parcels/gen/headrace/v1"
)

// Served is an offer, and the code of its steps.
type Served struct {
	Offer *pb.Offer
	Steps map[string]Step
}

// held is a task, from its arrival until it is acknowledged or revoked. It outlasts any one stream.
type held struct {
	stop   context.CancelFunc
	report *pb.Report
}

// A Worker runs the tasks that a scheduler gives it.
type Worker struct {
	scheduler pb.WorkerServiceClient
	steps     map[string]map[string]Step

	// The lock guards what follows, and lets one goroutine send at a time.
	lock        sync.Mutex
	hello       *pb.Hello
	stream      pb.WorkerService_WorkClient
	held        map[string]*held
	outputLimit uint64
	draining    bool
}

// NewWorker makes a worker with a name of its own.
func NewWorker(scheduler pb.WorkerServiceClient, concurrency uint32, served ...Served) *Worker {
	w := &Worker{
		scheduler: scheduler,
		steps:     map[string]map[string]Step{},
		hello:     &pb.Hello{Worker: "go-" + calls.NewID(), Concurrency: concurrency},
		held:      map[string]*held{},
	}
	for _, one := range served {
		w.hello.Offers = append(w.hello.Offers, one.Offer)
		w.steps[one.Offer.Deployment] = one.Steps
	}
	return w
}

// Run keeps a stream open. It returns only if the scheduler refuses the worker before ever welcoming it.
func (w *Worker) Run() error {
	for {
		err := w.converse()
		if !w.hello.Reconnecting && calls.Refused(err) {
			return err
		}
		log.Println("no stream:", err)
		time.Sleep(time.Duration(100+rand.Intn(400)) * time.Millisecond)
	}
}

// Drain takes no more tasks, and returns once the reports of the others are stored.
func (w *Worker) Drain() {
	w.locked(func() {
		w.draining = true
		w.send(&pb.WorkRequest{Draining: true})
	})
	log.Println("draining")
	// Tasks that were already on their way arrive meanwhile, and are handed back.
	for busy := true; busy; {
		time.Sleep(500 * time.Millisecond)
		w.locked(func() { busy = len(w.held) > 0 })
	}
}

func (w *Worker) converse() error {
	ctx, hangUp := context.WithCancel(context.Background())
	defer hangUp()
	stream, err := w.scheduler.Work(ctx)
	if err != nil {
		return err
	}
	w.locked(func() { w.greet(stream) })
	for {
		message, err := stream.Recv()
		if err != nil {
			return err
		}
		w.locked(func() { w.receive(message) })
	}
}

// run sends heartbeats until the step has ended, and then its report.
func (w *Worker) run(ctx context.Context, task *pb.Task, h *held, outputLimit uint64) {
	ended := make(chan *pb.Report)
	go func() {
		ended <- attempt(ctx, w.steps[task.Deployment][task.Step], Inputs{task, w.scheduler}, outputLimit)
	}()
	heartbeats := time.NewTicker(time.Duration(task.LeaseMs) * time.Millisecond / 3)
	defer heartbeats.Stop()
	for {
		select {
		case <-heartbeats.C:
			w.locked(func() { w.tell(task.Token) })
		case report := <-ended:
			w.locked(func() {
				h.report = &pb.Report{Token: task.Token, Result: report.Result, Delay: report.Delay}
				w.tell(task.Token)
			})
			return
		}
	}
}

func (w *Worker) locked(do func()) {
	w.lock.Lock()
	defer w.lock.Unlock()
	do()
}

// The methods below are called with the lock held.

func (w *Worker) greet(stream pb.WorkerService_WorkClient) {
	w.stream, w.hello.Held = stream, nil
	for token := range w.held {
		w.hello.Held = append(w.hello.Held, token)
	}
	w.send(&pb.WorkRequest{Hello: w.hello, Draining: w.draining})
	for token := range w.held {
		w.tell(token)
	}
}

func (w *Worker) receive(message *pb.WorkResponse) {
	if welcome := message.Welcome; welcome != nil {
		w.hello.Reconnecting, w.outputLimit = true, welcome.OutputLimit
		log.Println("connected as", w.hello.Worker)
		for _, warning := range welcome.Warnings {
			log.Println(warning)
		}
	}
	for _, task := range message.Tasks {
		w.accept(task)
	}
	for _, token := range append(message.Acknowledged, message.Revoked...) {
		if h := w.held[token]; h != nil {
			delete(w.held, token)
			h.stop()
		}
	}
}

func (w *Worker) accept(task *pb.Task) {
	ctx, stop := context.WithCancel(context.Background())
	h := &held{stop: stop}
	w.held[task.Token] = h
	if w.draining {
		h.report = &pb.Report{Token: task.Token, Result: &pb.Report_HandedBack{HandedBack: true}}
	} else {
		go w.run(ctx, task, h, w.outputLimit)
	}
	if w.draining || task.Repeat {
		w.tell(task.Token)
	}
}

// tell sends a held task's report, or a heartbeat if it has none yet.
func (w *Worker) tell(token string) {
	if h := w.held[token]; h != nil && h.report != nil {
		w.send(&pb.WorkRequest{Reports: []*pb.Report{h.report}})
	} else if h != nil {
		w.send(&pb.WorkRequest{Heartbeats: []string{token}})
	}
}

// send ignores errors: Recv gives the reason, and the next stream is told everything again.
func (w *Worker) send(message *pb.WorkRequest) {
	if w.stream != nil {
		_ = w.stream.Send(message)
	}
}
