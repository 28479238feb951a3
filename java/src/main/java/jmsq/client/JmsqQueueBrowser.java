package jmsq.client;

import jakarta.jms.IllegalStateException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import jakarta.jms.QueueBrowser;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Deque;
import java.util.Enumeration;
import java.util.NoSuchElementException;
import java.util.stream.LongStream;
import jmsq.message.Codec;
import jmsq.message.JmsqDestination;
import jmsq.sql.Link;
import jmsq.sql.MessageSql;
import jmsq.sql.Selectors;
import jmsq.sql.Stored;

/** Lists a queue's ready messages. It is for its session's thread, and holds nothing open. */
final class JmsqQueueBrowser implements QueueBrowser {
  private static final int FIRST_PAGE = 256;

  private final JmsqSession session;
  private final Queue queue;
  private final String name;
  private final String selector;
  private volatile boolean closed;

  JmsqQueueBrowser(JmsqSession session, Queue queue, String selector) throws JMSException {
    this.session = session;
    this.queue = queue;
    this.name = JmsqDestination.from(queue).name();
    this.selector = Selectors.normalize(selector);
    onLink(link -> MessageSql.checkBrowse(link, name, this.selector));
  }

  @Override
  public Queue getQueue() throws JMSException {
    checkOpen();
    return queue;
  }

  @Override
  public String getMessageSelector() throws JMSException {
    checkOpen();
    return selector;
  }

  @Override
  public Enumeration<Message> getEnumeration() throws JMSException {
    checkOpen();
    session.connection.login.recall(name);
    Pages pages = new Pages();
    pages.fetch();
    return pages;
  }

  @Override
  public void close() {
    closed = true;
  }

  private <T> T onLink(Link.Call<T> call) throws JMSException {
    return JmsqDestination.from(queue).isTemporary()
        ? session.connection.owner.call(call)
        : session.onAnyLink(call);
  }

  private void checkOpen() throws IllegalStateException {
    session.checkOpen();
    if (closed) {
      throw new IllegalStateException("The browser is closed.");
    }
  }

  /**
   * Reads twice as much each time, up to a size, and leaves out what it has shown. A peek is cheap,
   * and unlike a cursor, an enumeration that is abandoned keeps no snapshot.
   */
  private final class Pages implements Enumeration<Message> {
    private final Deque<Stored> page = new ArrayDeque<>();
    private long[] seen = {};
    private int wanted = FIRST_PAGE;
    private boolean last;

    void fetch() throws JMSException {
      page.addAll(
          onLink(link -> MessageSql.browse(link, name, selector, seen.length + wanted, seen)));
      // The server counts bytes, and a character can have three.
      long size = page.stream().mapToLong(stored -> stored.envelope().size()).sum();
      last = page.size() < wanted && 3 * size < MessageSql.BROWSE_BYTES;
      wanted = 2 * page.size();
      seen =
          LongStream.concat(
                  Arrays.stream(seen), page.stream().mapToLong(stored -> stored.stamp().id()))
              .toArray();
    }

    @Override
    public boolean hasMoreElements() {
      if (page.isEmpty() && !last && !closed) {
        Unchecked.run(this::fetch);
      }
      return !page.isEmpty();
    }

    @Override
    public Message nextElement() {
      if (!hasMoreElements()) {
        throw new NoSuchElementException();
      }
      return Unchecked.get(
          () -> Codec.decode(page.remove(), false, session.connection.allowList()));
    }
  }
}
