package jmsq.bench;

import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.XAConnection;
import jakarta.jms.XASession;
import java.nio.ByteBuffer;
import java.util.List;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import jmsq.JmsqXAConnectionFactory;

/**
 * Transactions a second that each receive a message and send one: in a transacted session, and in
 * XA with one phase and with two. No manager's log and no second resource is in the figures.
 *
 * <p>The three take turns. Each round prints a line: the word "round" and the three rates. The
 * arguments are a JDBC URL, and the seconds for a figure, which its rounds share.
 */
public final class XaCost {
  private static final int ROUNDS = 15;
  private static final double WARM_UP_SECONDS = 2;

  private interface Transaction {
    void run(long number) throws JMSException, XAException;
  }

  /** Its queue has one message, which it receives and sends again. */
  private record Loop(Session session, MessageConsumer consumer, MessageProducer producer) {
    static Loop on(Session session, String name) throws JMSException {
      Queue queue = session.createQueue(name);
      MessageProducer producer = session.createProducer(queue);
      producer.send(session.createTextMessage("x".repeat(200)));
      return new Loop(session, session.createConsumer(queue), producer);
    }

    void turn() throws JMSException {
      producer.send(session.createTextMessage(consumer.receive().getBody(String.class)));
    }
  }

  private record Id(long number) implements Xid {
    @Override
    public int getFormatId() {
      return 1;
    }

    @Override
    public byte[] getGlobalTransactionId() {
      return ByteBuffer.allocate(Long.BYTES).putLong(number).array();
    }

    @Override
    public byte[] getBranchQualifier() {
      return new byte[1];
    }
  }

  private XaCost() {}

  public static void main(String[] arguments) throws JMSException, XAException {
    double seconds = Double.parseDouble(arguments[1]) / ROUNDS;
    try (XAConnection connection = new JmsqXAConnectionFactory(arguments[0]).createXAConnection()) {
      connection.start();
      List<Transaction> kinds =
          List.of(
              local(connection.createSession(Session.SESSION_TRANSACTED)),
              global(connection.createXASession(), true),
              global(connection.createXASession(), false));
      for (Transaction kind : kinds) {
        perSecond(kind, WARM_UP_SECONDS);
      }
      for (int round = 0; round < ROUNDS; round++) {
        double[] rates = new double[kinds.size()];
        for (int turn = 0; turn < rates.length; turn++) {
          int next = (round + turn) % rates.length;
          rates[next] = perSecond(kinds.get(next), seconds);
        }
        System.out.printf("round %s %s %s%n", rates[0], rates[1], rates[2]);
      }
    }
  }

  private static Transaction local(Session session) throws JMSException {
    Loop loop = Loop.on(session, "local");
    session.commit();
    return number -> {
      loop.turn();
      session.commit();
    };
  }

  private static Transaction global(XASession session, boolean onePhase) throws JMSException {
    Loop loop = Loop.on(session, onePhase ? "one_phase" : "two_phases");
    XAResource resource = session.getXAResource();
    return number -> {
      Xid xid = new Id(number);
      resource.start(xid, XAResource.TMNOFLAGS);
      loop.turn();
      resource.end(xid, XAResource.TMSUCCESS);
      if (!onePhase) {
        resource.prepare(xid);
      }
      resource.commit(xid, onePhase);
    };
  }

  private static double perSecond(Transaction kind, double seconds)
      throws JMSException, XAException {
    long start = System.nanoTime();
    long done = 0;
    do {
      kind.run(done++);
    } while (System.nanoTime() - start < seconds * 1e9);
    return done * 1e9 / (System.nanoTime() - start);
  }
}
