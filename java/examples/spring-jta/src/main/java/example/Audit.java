package example;

import org.springframework.jms.core.JmsTemplate;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Propagation;
import org.springframework.transaction.annotation.Transactional;

/** Suspends its caller's transaction, so that its own message stays if that rolls back. */
@Service
public class Audit {
  private final JmsTemplate jms;

  Audit(JmsTemplate jms) {
    this.jms = jms;
  }

  @Transactional(propagation = Propagation.REQUIRES_NEW)
  public void note(String item) {
    jms.convertAndSend("attempts", item);
  }
}
