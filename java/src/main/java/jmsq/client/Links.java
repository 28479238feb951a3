package jmsq.client;

import jakarta.jms.IllegalStateException;
import jakarta.jms.JMSException;
import java.sql.Connection;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import jmsq.sql.Link;
import jmsq.sql.LinkPool;

/** Chooses the link for each job of one JMS connection, and knows those in use. For any thread. */
final class Links {
  private final Login login;
  private final ThreadTransactions application;
  private final Map<Link, LinkPool> borrowed = new ConcurrentHashMap<>();
  private volatile boolean hungUp;

  Links(Login login, ThreadTransactions application) {
    this.login = login;
    this.application = application;
  }

  /** The application's transaction that the calling thread's work should join, or null. */
  Link joined() throws JMSException {
    Connection open = application.open();
    return open == null ? null : login.sends.database.link(open);
  }

  /** Runs a statement that changes nothing, on whatever is at hand. */
  <T> T read(Link.Call<T> call) throws JMSException {
    Link joined = joined();
    return joined == null ? alone(call) : call.on(joined);
  }

  /** Runs a statement that commits by itself. */
  <T> T alone(Link.Call<T> call) throws JMSException {
    Connection idle = application.idle();
    if (idle != null) {
      return login.sends.database.link(idle).inAutoCommit(call);
    }
    Link link = borrow();
    try {
      return call.on(link);
    } finally {
      release(link);
    }
  }

  /** Gives a link for one transaction. */
  Link borrow() throws JMSException {
    checkNotHungUp();
    LinkPool pool = application.hasConnection() ? login.sessions : login.sends;
    return note(pool.borrow(), pool);
  }

  /** Gives a link whose backend can hold things between transactions. */
  Link borrowSession() throws JMSException {
    checkNotHungUp();
    return note(login.sessions.borrowSession(), login.sessions);
  }

  /** Throws where a pooler would let nothing be held. A joined receive holds nothing. */
  void checkCanHold() throws JMSException {
    if (!login.sessions.database.keepsSessions() && application.open() == null) {
      release(borrowSession());
    }
  }

  void release(Link link) {
    borrowed.remove(link).release(link);
  }

  boolean isAnyStuckFor(long ms) {
    return borrowed.keySet().stream().anyMatch(link -> link.isStuckFor(ms));
  }

  /** Ends every link in use, and lends no more. */
  void hangUp() {
    hungUp = true;
    borrowed.keySet().forEach(Link::abort);
  }

  private Link note(Link link, LinkPool pool) {
    borrowed.put(link, pool);
    return link;
  }

  private void checkNotHungUp() throws IllegalStateException {
    if (hungUp) {
      throw new IllegalStateException("The connection is closed.");
    }
  }
}
