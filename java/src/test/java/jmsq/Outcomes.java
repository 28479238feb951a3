package jmsq;

import jakarta.jms.CompletionListener;
import jakarta.jms.Message;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;

/** Records how asynchronous sends of text ended. */
final class Outcomes implements CompletionListener {
  final BlockingQueue<String> arrivals = new LinkedBlockingQueue<>();

  @Override
  public void onCompletion(Message message) {
    arrivals.add(ServerTest.text(message));
  }

  @Override
  public void onException(Message message, Exception error) {
    arrivals.add("failed " + ServerTest.text(message));
  }
}
