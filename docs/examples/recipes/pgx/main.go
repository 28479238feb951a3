// jmsq from pgx: a send, a receive in a transaction, and a lease.
// Connects as the PG* variables say.
package main

import (
	"context"
	"errors"
	"log"
	"time"

	"github.com/jackc/pgx/v5"
)

const queue = "payments"

type payment struct {
	Cents int64 `json:"cents"`
}

// The body can be of any type, so without the cast pgx would not know to write JSON.
func send(ctx context.Context, tx pgx.Tx, body payment, delay time.Duration) error {
	_, err := tx.Exec(ctx, "SELECT jmsq.send($1, $2::jsonb, properties => $3, delay_ms => $4)",
		queue, body, map[string]any{"region": "EU"}, delay.Milliseconds())
	return err
}

func pay(ctx context.Context, tx pgx.Tx, id int64, body payment) error {
	_, err := tx.Exec(ctx, "INSERT INTO payments VALUES ($1, $2)", id, body.Cents)
	return err
}

// The sends commit with whatever else the transaction does.
func produce(ctx context.Context, conn *pgx.Conn) error {
	return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		for i, delay := range []time.Duration{0, 0, time.Hour} {
			if err := send(ctx, tx, payment{Cents: 100 * int64(i+1)}, delay); err != nil {
				return err
			}
		}
		return nil
	})
}

// Short work: the message and the payment commit together.
func consumeInTransaction(ctx context.Context, conn *pgx.Conn) error {
	return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		var id int64
		var body payment
		err := tx.QueryRow(ctx,
			"SELECT id, body::jsonb FROM jmsq.receive($1, ack_mode => 'transacted')",
			queue).Scan(&id, &body)
		if err != nil {
			return err
		}
		return pay(ctx, tx, id, body)
	})
}

// Long work: commit the lease, work, then acknowledge with the result.
func consumeUnderLease(ctx context.Context, conn *pgx.Conn) error {
	var id int64
	var body payment
	var receipt string
	err := conn.QueryRow(ctx,
		"SELECT id, body::jsonb, receipt FROM jmsq.receive($1, lease_ms => 30000)",
		queue).Scan(&id, &body, &receipt)
	if err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "SELECT jmsq.ack($1)", receipt); err != nil {
			return err
		}
		return pay(ctx, tx, id, body)
	})
}

func main() {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, "")
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close(ctx)

	steps := []func(context.Context, *pgx.Conn) error{produce, consumeInTransaction, consumeUnderLease}
	for _, step := range steps {
		// An empty queue gives no row.
		if err := step(ctx, conn); err != nil && !errors.Is(err, pgx.ErrNoRows) {
			log.Fatal(err)
		}
	}
}
