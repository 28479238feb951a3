package jmsq.client;

import jakarta.jms.IllegalStateException;
import jakarta.jms.JMSException;
import java.sql.Connection;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import jmsq.sql.Link;
import jmsq.sql.LinkPool;

/** Chooses the link for each job of a JMS connection or session, and knows those in use. */
final class Links {
  private final Login login;
  private final ThreadTransactions application;
  private final Links whole; // the connection's, which also knows its sessions' links
  private final Map<Link, LinkPool> borrowed = new ConcurrentHashMap<>();
  private volatile boolean hungUp;

  Links(Login login, ThreadTransactions application) {
    this.login = login;
    this.application = application;
    this.whole = this;
  }

  private Links(Links whole) {
    this.login = whole.login;
    this.application = whole.application;
    this.whole = whole;
  }

  Links forSession() {
    return new Links(this);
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
    LinkPool pool = whole.borrowed.remove(link);
    borrowed.remove(link);
    pool.release(link);
  }

  boolean isAnyStuck() {
    return stuck().findAny().isPresent();
  }

  void hangUpIfStuck() {
    stuck().forEach(Link::abort);
  }

  /** Ends every link in use, and lends no more. */
  void hangUp() {
    hungUp = true;
    borrowed.keySet().forEach(Link::abort);
  }

  private Stream<Link> stuck() {
    return borrowed.keySet().stream().filter(link -> link.isStuckFor(CloseLimit.STUCK_MS));
  }

  private Link note(Link link, LinkPool pool) {
    whole.borrowed.put(link, pool);
    borrowed.put(link, pool);
    return link;
  }

  private void checkNotHungUp() throws IllegalStateException {
    if (hungUp || whole.hungUp) {
      throw new IllegalStateException(
          "The " + (whole.hungUp ? "connection" : "session") + " is closed.");
    }
  }
}
