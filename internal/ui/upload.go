package ui

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"

	"oats.example/oats/internal/shell"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// serveUpload takes host, home and name from the query, and the content as the body.
func (s *Server) serveUpload(w http.ResponseWriter, r *http.Request) {
	file, err := s.upload(r)
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(Uploaded{File: file, Word: shell.Join(file.Path), Error: events.Classify(err, events.CodeUploadFailed)})
}

func (s *Server) upload(r *http.Request) (events.UploadResult, error) {
	query := r.URL.Query()
	c, err := s.clientOf(r.Context(), query.Get("host"))
	if err != nil {
		return events.UploadResult{}, err
	}
	content, err := io.ReadAll(io.LimitReader(r.Body, events.MaxUpload+1))
	if err != nil {
		return events.UploadResult{}, err
	}
	req := events.UploadRequest{Target: events.Target{Home: query.Get("home")}, Name: query.Get("name")}
	withdraw, err := c.Offer(&req, io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))))
	if err != nil {
		return events.UploadResult{}, err
	}
	defer withdraw()
	return client.Do(r.Context(), c, events.Upload, req)
}
