package ui

import (
	"context"
	"strings"
	"sync"
	"time"

	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// The page calls the server's own host "", and the others by one of these prefixes and their name.
const (
	peerPrefix   = "host:"
	remotePrefix = "server:"
)

// Remote is a machine with a connection of its own, which is made when a page first wants it.
type Remote struct {
	ID, Name string
	Place    events.Place
	Connect  func(context.Context) (*client.Client, error)

	mu     sync.Mutex
	client *client.Client
}

func (r *Remote) reach(ctx context.Context) (_ *client.Client, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.client == nil {
		r.client, err = r.Connect(ctx)
	}
	return r.client, err
}

func (s *Server) clientOf(ctx context.Context, host string) (*client.Client, error) {
	if host == "" {
		return s.Client, nil
	} else if name, is := strings.CutPrefix(host, peerPrefix); is {
		return s.Client.On(name), nil
	}
	for _, remote := range s.Remotes {
		if host == remotePrefix+remote.ID {
			return remote.reach(ctx)
		}
	}
	return nil, events.Errorf(events.CodeBadArgs, "there is no host %q", host).WithRemedy("reload the page")
}

// followHosts feeds a page until it goes. One host that is away holds up no other.
func (s *Server) followHosts(page *socket) {
	var feeds sync.WaitGroup
	own := feed{page: page, link: Link{Name: s.Name, Local: true, Place: &s.Place}}
	if _, isPeer := s.Client.Host().PeerName(); isPeer {
		feeds.Go(func() { own.followPeer(page.ctx, s.Client) })
	} else {
		feeds.Go(func() { own.followBus(s.Client) })
		feeds.Go(func() { s.followFleet(page) })
	}
	for _, remote := range s.Remotes {
		feeds.Go(func() { followRemote(page, remote) })
	}
	feeds.Wait()
}

// followRemote waits ever longer between logins that fail, lest the machine lock the user out.
func followRemote(page *socket, remote *Remote) {
	f := feed{page: page, host: remotePrefix + remote.ID, link: Link{Name: remote.Name, Place: &remote.Place}}
	for pause := 15 * time.Second; ; pause = min(2*pause, 10*time.Minute) {
		c, err := remote.reach(page.ctx)
		if err == nil {
			f.followBus(c)
			return
		}
		f.report(false, err)
		select {
		case <-page.ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// followFleet follows each other host of the hub for as long as it is online.
func (s *Server) followFleet(page *socket) {
	changes, err := s.Client.HostChanges(page.ctx)
	if err != nil {
		return // The page's own host says that the connection is gone.
	}
	var feeds sync.WaitGroup
	defer feeds.Wait()
	following := map[string]context.CancelFunc{}
	for {
		select {
		case <-page.ctx.Done():
			return
		case <-changes:
		}
		list, _ := s.Client.Hosts(page.ctx) // It signals again when the daemon is back.
		for _, host := range list.Hosts {
			f := feed{page: page, host: peerPrefix + host.Name, link: Link{Name: host.Name}}
			if host.Workspace != "" && host.Commands {
				f.link.Place = &events.Place{Dir: host.Workspace}
			}
			switch stop := following[host.Name]; {
			case host.Self:
			case host.Online && stop == nil:
				ctx, cancel := context.WithCancel(page.ctx)
				following[host.Name] = cancel
				feeds.Go(func() { f.followPeer(ctx, s.Client.On(host.Name)) })
			case !host.Online && stop != nil:
				stop()
				delete(following, host.Name)
				f.report(false, nil)
			case !host.Online && !host.Left:
				f.report(false, nil)
			}
		}
	}
}
