// Walks into each trap that docs/drivers.md lists for pgx, and prints the errors as one JSON object.
// Runs in the recipe's module.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"os"
	"time"

	"github.com/jackc/pgx/v5"
)

func main() {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, "")
	if err != nil {
		log.Fatal(err)
	}
	fails := func(query string, argument any) bool {
		_, err := conn.Exec(ctx, query, argument)
		return err != nil
	}
	empty := conn.QueryRow(ctx, "SELECT id FROM jmsq.receive('empty')").Scan(new(int64))

	err = json.NewEncoder(os.Stdout).Encode(map[string]bool{
		"struct":   fails("SELECT jmsq.send('q', $1)", struct{ N int }{1}),
		"bytes":    fails("SELECT jmsq.send('q', $1)", []byte("x")),
		"bytea":    fails("SELECT jmsq.send('q', $1::bytea)", []byte("x")),
		"duration": fails("SELECT jmsq.send('later', 'x', delay_ms => $1)", time.Second),
		"empty":    errors.Is(empty, pgx.ErrNoRows),
	})
	if err != nil {
		log.Fatal(err)
	}
}
