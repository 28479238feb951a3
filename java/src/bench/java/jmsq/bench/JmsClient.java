package jmsq.bench;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;

/** The JMS program, which is the same for every provider. */
final class JmsClient implements Client {
  private final Connection connection;
  private final Session session;
  private final MessageProducer producer;
  private final MessageConsumer consumer;
  private final int batch;

  JmsClient(ConnectionFactory factory, String queue, int batch) throws JMSException {
    this.batch = batch;
    connection = factory.createConnection();
    session = connection.createSession(batch > 1, Session.AUTO_ACKNOWLEDGE);
    producer = session.createProducer(session.createQueue(queue));
    consumer = session.createConsumer(session.createQueue(queue));
    connection.start();
  }

  @Override
  public void cycle() throws JMSException {
    for (int i = 0; i < batch; i++) {
      producer.send(session.createTextMessage(BODY));
    }
    commit();
    for (int i = 0; i < batch; i++) {
      if (!consumer.receive().getBody(String.class).equals(BODY)) {
        throw new JMSException("A body has changed.");
      }
    }
    commit();
  }

  private void commit() throws JMSException {
    if (batch > 1) {
      session.commit();
    }
  }

  @Override
  public void close() throws JMSException {
    connection.close();
  }
}
