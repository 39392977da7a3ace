package main

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"sync"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib" // the drivers
	_ "modernc.org/sqlite"
)

// secondMigrations are what the candidate can do to the schema. Only the first is additive.
var secondMigrations = map[string]string{
	"add":    `alter table customers add column email text; create table coupons (code text not null)`,
	"drop":   `alter table customers drop column phone`,
	"rename": `alter table customers rename column phone to mobile`,
	"retype": `alter table customers drop column phone; alter table customers add column phone bigint`,
}

func migrations() []string {
	nameType := "varchar(40)"
	if setting("FIRST_MIGRATION", "edited") {
		nameType = "varchar(80)"
	}
	all := []string{`create table orders (id text not null);
		create table customers (id integer primary key, name ` + nameType + ` not null, phone text);
		create index by_name on customers (name)`}
	if isCandidate {
		all = append(all, secondMigrations[cmp.Or(os.Getenv("SECOND_MIGRATION"), "add")])
	}
	return all
}

func migrate(ctx context.Context, db *sql.DB) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after a commit
	if _, err := tx.ExecContext(ctx, `create table if not exists migrations (number integer primary key)`); err != nil {
		return err
	}
	var applied int
	if err := tx.QueryRowContext(ctx, `select count(*) from migrations`).Scan(&applied); err != nil {
		return err
	}
	for all := migrations(); applied < len(all); applied++ {
		statements := fmt.Sprintf("%s; insert into migrations values (%d)", all[applied], applied+1)
		if _, err := tx.ExecContext(ctx, statements); err != nil {
			return err
		}
	}
	return tx.Commit()
}

type store struct {
	db *sql.DB

	mu sync.Mutex
	// queue holds what has been acknowledged and not yet stored, and last the latest order.
	queue []string
	last  string
}

func (s *store) insert(id string) error {
	_, err := s.db.Exec(`insert into orders values ($1)`, id)
	return err
}

func (s *store) take(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(io.LimitReader(r.Body, 1<<10))
	s.mu.Lock()
	s.last = string(body)
	if setting("ACKNOWLEDGE", "early") {
		s.queue = append(s.queue, s.last)
	}
	s.mu.Unlock()
	if err == nil && !setting("ACKNOWLEDGE", "early") {
		err = s.insert(string(body))
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

// drainQueue stays one order behind until the store is asked for its orders, and never looks for SIGTERM.
func (s *store) drainQueue(leave int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.queue) > leave && s.insert(s.queue[0]) == nil {
		s.queue = s.queue[1:]
	}
}

func (s *store) list(w http.ResponseWriter, r *http.Request) {
	s.drainQueue(0)
	rows, err := s.db.QueryContext(r.Context(), `select id from orders`)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	defer rows.Close()
	for id := ""; rows.Next() && rows.Scan(&id) == nil; {
		fmt.Fprintln(w, id)
	}
	if rows.Err() != nil {
		panic(http.ErrAbortHandler)
	}
}

func runStore(ctx context.Context) error {
	db, err := sql.Open(os.Getenv("DRIVER"), os.Getenv("DATABASE"))
	if err != nil {
		return err
	}
	defer db.Close()
	db.SetMaxOpenConns(2) // With more than are kept idle, a slow moment would start a storm of logins.
	for err := migrate(ctx, db); err != nil && ctx.Err() == nil; err = migrate(ctx, db) {
		log.Print("waiting for the database: ", err)
		time.Sleep(500 * time.Millisecond)
	}
	s, routes := &store{db: db}, http.NewServeMux()
	routes.HandleFunc("/ready", func(http.ResponseWriter, *http.Request) {})
	routes.HandleFunc("GET /orders", s.list)
	routes.HandleFunc("POST /orders", func(w http.ResponseWriter, r *http.Request) {
		s.take(w, r)
		s.drainQueue(1)
	})
	if err := serve(ctx, routes); err != nil || !setting("ON_EXIT", "replay") {
		return err
	}
	return s.insert(s.last)
}
