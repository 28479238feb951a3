package jmsq.client;

import jmsq.sql.Subscription;

/** What a consumer receives from: a queue, a temporary queue or a subscription. */
final class Source {
  /** Null for a queue. */
  final Subscription subscription;

  /** Whether the server lets only the connection's owner link receive from it. */
  final boolean ownerOnly;

  /** Stays empty unless it is a temporary queue. */
  final Requests requests = new Requests();

  // Guarded by the owner link. A closed consumer remains a user until its messages are settled.
  int consumers;
  int users;

  private volatile String queue;
  private volatile boolean deleted;
  private volatile boolean left;

  Source(String queue, Subscription subscription, boolean ownerOnly) {
    this.queue = queue;
    this.subscription = subscription;
    this.ownerOnly = ownerOnly;
  }

  /** Whether the owner link keeps track of it, as it does of all but ordinary queues. */
  boolean isTracked() {
    return ownerOnly || subscription != null;
  }

  /** The name to receive from. */
  String queue() {
    return queue;
  }

  void rename(String name) {
    queue = name;
  }

  /** Whether the application has deleted it, and with it any message that is not yet settled. */
  boolean isDeleted() {
    return deleted;
  }

  void markDeleted() {
    deleted = true;
  }

  /** Whether it lasts only while it is used, and this connection has stopped using it. */
  boolean mayHaveEnded() {
    return left && (subscription == null || !subscription.durable());
  }

  void markLeft() {
    left = true;
  }
}
