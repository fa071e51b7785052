import { Catch } from '@nestjs/common';
import type { ArgumentsHost, ExceptionFilter } from '@nestjs/common';
import { throwError } from 'rxjs';
import { RefusedError } from 'spillway';
import { graphqlErrorOf, payloadOf } from '../methods/transport-errors';
import { clearReply, rawOf, sendRefusal } from './reply';
import type { Reply } from './reply';

/** Gives the default answer to a refusal that none of the app's filters takes, also one from `resource.run`. */
@Catch(RefusedError)
export class RefusalFilter implements ExceptionFilter {
  catch(error: RefusedError, host: ArgumentsHost): unknown {
    const type = host.getType();
    if (type === 'rpc') return throwError(() => payloadOf(error, type));
    if (type !== 'http') return graphqlErrorOf(error);
    const reply = host.switchToHttp().getResponse<Reply>();
    const res = rawOf(reply);
    if (!res.headersSent) {
      clearReply(reply);
      sendRefusal(reply, error);
    } else if (!res.writableEnded) res.destroy();
    return undefined;
  }
}
